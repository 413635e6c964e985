"""Reads a pod of a PodGroup: its requests, where it stands, and whether the scheduler evicted it."""

import re
from functools import lru_cache

import msgspec
from msgspec import Raw
from msgspec.json import decode

from ...facts import volcano as facts
from ...facts.base import Facet
from ...times import parse_time
from ..objects import Condition, Object, Shape
from ..pod_specs import Int32, PodSpec, pod_requests

_GROUP_KEYS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_QUEUE_KEYS = ("volcano.sh/queue-name", "scheduling.volcano.sh/queue-name")
_ACTION = re.compile(r"Pod is evicted, because of (\S{1,60})")
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)")
_OTHER_OBSTACLE = re.compile(r"\d+ (?!Insufficient|nodes are)")


class _Placement(Shape, frozen=True):
    node_name: str = ""
    scheduler_name: str = "volcano"
    priority: Int32 = 0
    preemption_policy: str = ""
    scheduling_gates: tuple[Raw, ...] = ()


class _Status(Shape, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] | None = None


def group_of(pod: Object) -> str | None:
    return _annotation(pod, _GROUP_KEYS)


def read_pod(pod: Object, created: int) -> tuple[list[Facet], int]:
    """Also gives the latest time that it mentions."""
    metadata = pod.metadata
    if not pod.spec or not metadata.namespace:
        raise msgspec.ValidationError("it has no spec or no namespace")
    placement, specified = _spec(bytes(pod.spec))
    status = decode(pod.status or b"null", type=_Status | None) or _Status()
    conditions = {each.type: each for each in status.conditions or ()}
    times = {name: parse_time(c.last_transition_time) for name, c in conditions.items() if c.last_transition_time}
    group, queue = group_of(pod) or "", _annotation(pod, _QUEUE_KEYS) or ""
    facets: list[Facet] = [facts.PodJoined(metadata.namespace, metadata.name, created, group, queue), specified]
    if placement.node_name:
        facets.append(facts.PodBound(times.get("PodScheduled", created), placement.node_name))
    else:
        facets.append(_left_pending(conditions["PodScheduled"].message if "PodScheduled" in conditions else ""))
    facets.append(facts.PodNominated(status.nominated_node_name))
    ready, disrupted = conditions.get("Ready"), conditions.get("DisruptionTarget")
    action = _ACTION.match(ready.message) if ready and ready.reason == "Evict" else None
    if disrupted and disrupted.holds and disrupted.message.startswith(f"{placement.scheduler_name}: preempting"):
        facets.append(facts.PodEvicted(times.get("DisruptionTarget", created), action[1] if action else None))
    elif action:  # Before v1.13 this is the only mark.
        facets.append(facts.PodEvicted(times.get("Ready", created), action[1]))
    if metadata.deletion_timestamp:  # That is when the grace period ends.
        times["deleted"] = parse_time(metadata.deletion_timestamp) - metadata.deletion_grace_period_seconds
        facets.append(facts.PodTerminating(max(created, times["deleted"])))
    if status.phase in ("Succeeded", "Failed"):
        facets.append(facts.PodEnded(status.phase == "Succeeded"))
    return facets, max([created, *times.values()])


def read_announcement(event: Object) -> facts.EvictionAnnounced | None:
    subject, action = event.involved_object or event.regarding, _ACTION.match(event.message or event.note or "")
    return facts.EvictionAnnounced(event.happened, subject.uid, action[1]) if subject and action else None


@lru_cache(maxsize=512)
def _spec(raw: bytes) -> tuple[_Placement, facts.PodSpecified]:
    placement = decode(raw, type=_Placement)
    requests = pod_requests(decode(raw, type=PodSpec))
    never = placement.preemption_policy == "Never"
    return placement, facts.PodSpecified(requests, placement.priority, never, bool(placement.scheduling_gates))


def _left_pending(message: str) -> facts.PodLeftPending:
    nodes = message.partition("nodes are unavailable: ")[2]
    return facts.PodLeftPending(
        insufficient=tuple(sorted(set(_INSUFFICIENT.findall(nodes)))),
        waits_for_release="once resource is released" in message,
        other_obstacle=bool(_OTHER_OBSTACLE.search(nodes)),
    )


def _annotation(pod: Object, keys: tuple[str, ...]) -> str | None:
    found = pod.metadata.annotations or {}
    return next((str(decode(found[key])) for key in keys if key in found), None)
