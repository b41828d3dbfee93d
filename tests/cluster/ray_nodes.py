"""A Ray cluster of several nodes on this machine. `servers.RayCluster` runs and commands it.

Reads one JSON object a line, and answers each with a line. It ends with its input.
"""

import json
import os
import sys
from unittest import mock

from ray.cluster_utils import Cluster


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cluster = Cluster()
    for line in sys.stdin:
        options = json.loads(line)
        with mock.patch.dict(os.environ, options.pop("env")):
            node = cluster.add_node(**options)
        processes = [each.process.pid for kind in node.all_processes.values() for each in kind]
        print(json.dumps(processes), file=answers)
    cluster.shutdown()


if __name__ == "__main__":
    main()
