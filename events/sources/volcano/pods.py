"""Reads what Volcano writes on a pod: its PodGroup, why it is not placed, and whether the scheduler evicted it."""

import re

from ...facts import volcano as facts
from ...facts.base import Facet
from ...facts.cluster import Membership
from ..objects import Condition, Object, Shape
from ..observation import created_at

_GROUP_KEYS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_QUEUE_KEYS = ("volcano.sh/queue-name", "scheduling.volcano.sh/queue-name")
_ACTION = re.compile(r"Pod is evicted, because of (\S{1,60})")
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)")
_OTHER_OBSTACLE = re.compile(r"\d+ (?!Insufficient|nodes are)")


class _Spec(Shape, frozen=True):
    node_name: str = ""
    scheduler_name: str = "volcano"


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None


def read_membership(obj: Object) -> Membership | None:
    group = obj.metadata.annotation(*_GROUP_KEYS)
    return Membership("volcano", group, obj.metadata.annotation(*_QUEUE_KEYS)) if group else None


def read_pod(pod: Object) -> list[Facet]:
    spec = pod.spec_as(_Spec)
    conditions = {condition.type: condition for condition in pod.status_as(_Status).conditions or ()}
    facets: list[Facet] = []
    if not spec.node_name:
        facets.append(_left_pending(conditions["PodScheduled"].message if "PodScheduled" in conditions else ""))
    ready, disrupted = conditions.get("Ready"), conditions.get("DisruptionTarget")
    action = _ACTION.match(ready.message) if ready and ready.reason == "Evict" else None
    if disrupted and disrupted.holds and disrupted.message.startswith(f"{spec.scheduler_name}: preempting"):
        facets.append(facts.PodEvicted(disrupted.since or created_at(pod), action[1] if action else None))
    elif ready and action:  # Before v1.13 this is the only mark.
        facets.append(facts.PodEvicted(ready.since or created_at(pod), action[1]))
    return facets


def is_about_an_eviction(event: Object) -> bool:
    return event.subject is not None and event.subject.kind == "Pod" and event.reason == "Evict"


def read_announcement(event: Object) -> facts.EvictionAnnounced | None:
    action = _ACTION.match(event.message or event.note or "")
    if event.subject is None or action is None:
        return None
    return facts.EvictionAnnounced(event.happened, event.subject.uid, action[1], event.metadata.namespace)


def _left_pending(message: str) -> facts.PodLeftPending:
    about_nodes = message.partition("nodes are unavailable: ")[2]
    return facts.PodLeftPending(
        insufficient=tuple(sorted(set(_INSUFFICIENT.findall(about_nodes)))),
        waits_for_release="once resource is released" in message,
        other_obstacle=bool(_OTHER_OBSTACLE.search(about_nodes)),
    )
