"""A cloud that starts no node, and says why as Ray's AWS provider does."""

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException


class RefusingProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *_):
        raise NodeLaunchException("VcpuLimitExceeded", "Your quota is 0.", None)
