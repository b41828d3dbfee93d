"""One Ray node, on what Slurm has given this task: `python -m casa_cluster.slurm.node HEAD [IP]`.

It talks to `nodes` in lines, through srun. The task on the node called HEAD says `head ADDRESS`,
the others read that address, and each then says `up NAME`. All end when their input does.
"""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from casa_cluster.processes import OBJECT_STORE_BYTES, environment, no_cloud_probe
from casa_cluster.slurm.scratch import scratch
from casa_cluster.slurm.share import allotted

HEAD_SECONDS = 10
"""A head that accepts no connection for this long is gone."""


def main(head: str, ip: str | None = None) -> None:
    # Slurm ends a job with a SIGTERM for every process. Ray's inherit this mask, and so they live
    # long enough to save their runs.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    # Only lines for `nodes` may go to the output.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    name = os.environ["SLURMD_NODENAME"]

    over = threading.Event()

    def pass_on_signals() -> None:
        while signal.sigwait([signal.SIGTERM]):
            print("signalled", name, file=answers)

    def await_end_of_input() -> None:
        while os.read(0, 1024):
            pass
        over.set()

    def await_loss_of_head(address: str) -> None:
        """If the job ends because its first node is lost, nothing is left to end the input."""
        signal.sigwait([signal.SIGTERM])
        host, _, port = address.rpartition(":")
        with suppress(OSError):
            while not over.wait(1):
                socket.create_connection((host, int(port)), HEAD_SECONDS).close()
        over.set()

    if name == head:
        threading.Thread(target=pass_on_signals, daemon=True).start()
    with scratch() as folder:
        os.environ["TMPDIR"] = str(folder)
        try:
            if name == head:
                node = _start(folder, name, ip, None)
                print("head", node.gcs_address, file=answers)
            elif address := sys.stdin.readline().strip():
                node = _start(folder, name, None, address)
                threading.Thread(target=await_loss_of_head, args=[address], daemon=True).start()
            else:
                return
            print("up", name, file=answers)
            threading.Thread(target=await_end_of_input, daemon=True).start()
            over.wait()
        except Exception as error:
            print(f"Ray did not start on {name}: {error}", file=sys.stderr)
            print("down", name, file=answers)
        finally:
            _end_children()


def _start(folder: Path, name: str, ip: str | None, head_address: str | None) -> Any:
    """Not `ray start`, which cannot leave every port to the system's choice."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.services import get_node_ip_address

    class QuietNode(Node):
        def start_head_processes(self) -> None:
            with environment(no_cloud_probe(folder)):
                super().start_head_processes()

    share = allotted(os.environ)
    parameters = RayParams(
        gcs_address=head_address,
        node_ip_address=ip or get_node_ip_address(head_address),
        node_name=name,
        temp_dir=str(folder / "ray"),  # Ray opens its own folder to everyone.
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        gcs_server_port=None if head_address else 0,
        dashboard_agent_listen_port=0,
        num_cpus=share.cpus,
        num_gpus=share.gpus,
        memory=share.memory,
    )
    return QuietNode(parameters, head=head_address is None, shutdown_at_exit=False)


def _end_children() -> None:
    children = psutil.Process().children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            # Python's tracker ends by itself, once it has removed the others' files in /dev/shm.
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
    psutil.wait_procs(children, timeout=2)


if __name__ == "__main__":
    main(*sys.argv[1:])
