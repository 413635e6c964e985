"""What Volcano's messages about a waiting job say, in every wording since v1.5.

Their text names nodes and changes all the time, so only its gist is kept.
"""

import re
from typing import TypeVar

from ...facts.volcano import LeftUnplaced, NodeObstacle, Refuser

Word = TypeVar("Word", bound=LeftUnplaced)

# See `FitError` and `TaskSchedulingReason` in pkg/scheduler/api/job_info.go, and unschedule_info.go beside it.
_OWN_PHRASES = "nodes are unavailable", "pod group is ", "can possibly be assigned to", "already predicated failed"
_POD_COUNTS = re.compile(r"pod group is not ready((?:, \d{1,9} \w+)+)")
_AWAITED_NODE = re.compile(r"can possibly be assigned to ([\w.-]+),? once resource is released")
_NODE_COUNT = re.compile(r"(?:^|, )\d+ ")
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)")
_TAINT = re.compile(r"taint \{([\w./-]+): ([\w.-]*)\}")
# Most of these come from kube-scheduler's plugins, which Volcano runs. The first that matches counts.
_OBSTACLES: dict[str, NodeObstacle] = {
    "taint": "taint",
    "node group": "node-group",
    "volume": "volume",
    "node affinity": "selector",
    "node selector": "selector",
    "affinity": "pod-affinity",
    "topology spread": "spread",
    "were unschedulable": "cordoned",
    "free ports": "ports",
    "load of the node": "load",
}
# The Events of the plugins that vote on enqueueing. Older versions name no resource.
_REFUSERS: dict[str, Refuser] = {
    "queue resource quota insufficient": "queue",
    "resource in cluster is overused": "overcommit",
    "resource quota insufficient, requested": "namespace",
}
_REFUSED_RESOURCE = re.compile(r"(?:[:,] (?:insufficient|overused) |[\[ ](?=[\w./-]+:\{\{))([\w./-]*\w)")
_COMBINED = "(combined from similar events): "


def read_unplaced(word_type: type[Word], message: str) -> Word:
    """Of a pod's PodScheduled condition, or a PodGroup's Unschedulable. Another scheduler's message says nothing."""
    about_nodes = message.partition("nodes are unavailable: ")[2]
    insufficient, obstacles, lacks_room = set[str](), set[NodeObstacle](), False
    for reason in filter(None, _NODE_COUNT.split(about_nodes)):
        if resources := _INSUFFICIENT.findall(reason):
            insufficient.update(resources)
        elif "pod number exceeded" in reason:
            insufficient.add("pods")
        elif "resource fit failed" in reason:
            lacks_room = True
        else:
            obstacles.add(_obstacle(reason.lower()))
    return word_type(
        is_stated=any(phrase in message for phrase in _OWN_PHRASES),
        has_too_few_pods=_has_too_few_pods(message),
        insufficient=tuple(sorted(insufficient)),
        lacks_room=lacks_room,
        waits_for_release="once resource is released" in message,
        other_obstacle=bool(obstacles),
        obstacles=tuple(sorted(obstacles - {"other"})),
        taints=tuple(sorted({f"{key}={value}".removesuffix("=") for key, value in _TAINT.findall(about_nodes)})),
    )


def awaited_node(message: str) -> str | None:
    """The node on which the pod is to get the room that other pods are leaving."""
    match = _AWAITED_NODE.search(message)
    return match[1] if match else None


def _obstacle(reason: str) -> NodeObstacle:
    for phrase, obstacle in _OBSTACLES.items():
        if phrase in reason:
            return obstacle
    return "other"


def _has_too_few_pods(message: str) -> bool:
    if message.startswith("Not enough valid "):  # See `validJobFn` in pkg/scheduler/plugins/gang/gang.go.
        return True
    match = _POD_COUNTS.search(message)
    counts = {status: int(count) for count, status in re.findall(r"(\d+) (\w+)", match[1] if match else "")}
    return counts.pop("minAvailable", 0) > sum(counts.values())


def read_refusal(message: str) -> tuple[Refuser, tuple[str, ...]] | None:
    """Who refused to enqueue a PodGroup, and for want of which resources."""
    message = message.removeprefix(_COMBINED)
    for start, refuser in _REFUSERS.items():
        if message.startswith(start):
            return refuser, tuple(sorted(set(_REFUSED_RESOURCE.findall(message))))
    return None
