"""What kube-scheduler's and the kubelet's messages about a pod say. Only their gist is kept."""

import re

from ...facts.cluster import PodObstacle, PodUnschedulable, Shortage
from ...quantity import to_amount

# See `FitError.Error` in pkg/scheduler/framework/types.go. What follows the first sentence is about preemption.
_ABOUT_NODES = re.compile(r"0/\d+ nodes are available: (.*?)\.(?: |$)")
_NODE_COUNT = re.compile(r"(?:^|, )\d+ ")
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)")
_TAINT = re.compile(r"taint \{([\w./-]+): ([\w.-]*)\}")
# The first that matches counts.
_OBSTACLES: dict[str, PodObstacle] = {
    "taint": "taint",
    "volume": "volume",
    "node affinity": "selector",
    "[nodeaffinity]": "selector",
    "affinity": "pod-affinity",
    "topology spread": "spread",
    "were unschedulable": "cordoned",
    "free ports": "ports",
}
# See pkg/kubelet/eviction/helpers.go.
_LOW_ON = re.compile(r"The node was low on resource: ([\w-]+)")
_QUANTITY = r"(\d{1,18}(?:[kMGTP]|[KMGTP]i)?)"
_OVER_REQUEST = re.compile(rf"was using {_QUANTITY}, (?:request is|which exceeds its request of) {_QUANTITY}[,.]")
_OVER_OWN_LIMIT = "ephemeral local storage usage exceeds", "exceeded its local ephemeral storage limit", "of EmptyDir"


def read_unschedulable(message: str) -> PodUnschedulable:
    """Of a PodScheduled condition. Another scheduler's message says nothing."""
    if message.startswith("no nodes available"):
        return PodUnschedulable(obstacles=("no-nodes",))
    match = _ABOUT_NODES.match(message)
    about_nodes = match[1] if match else ""
    insufficient, obstacles = set[str](), set[PodObstacle]()
    for reason in filter(None, _NODE_COUNT.split(about_nodes)):
        if resource := _INSUFFICIENT.match(reason):
            insufficient.add(resource[1])
        elif reason == "Too many pods":
            insufficient.add("pods")
        else:
            obstacles.add(_obstacle(reason.lower()))
    taints = {f"{key}={value}".removesuffix("=") for key, value in _TAINT.findall(about_nodes)}
    return PodUnschedulable(tuple(sorted(insufficient)), tuple(sorted(obstacles)), tuple(sorted(taints)))


def _obstacle(reason: str) -> PodObstacle:
    for phrase, obstacle in _OBSTACLES.items():
        if phrase in reason:
            return obstacle
    return "other"


def read_shortage(message: str) -> Shortage | None:
    """Of a pod that its kubelet evicted."""
    if any(phrase in message for phrase in _OVER_OWN_LIMIT):
        return Shortage("ephemeral-storage", is_own_limit=True)
    if not (low_on := _LOW_ON.match(message)):
        return None
    resource = low_on[1]
    if not (amounts := _OVER_REQUEST.search(message)):
        return Shortage(resource)
    return Shortage(resource, used=to_amount(resource, amounts[1]), requested=to_amount(resource, amounts[2]))
