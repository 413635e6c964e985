"""Reads what Volcano writes on a pod: its PodGroup, why it is not placed, and whether the scheduler evicted it."""

import re

from msgspec.structs import replace

from ...facts import volcano as facts
from ...facts.base import Facet
from ...facts.cluster import Membership
from ..objects import Condition, Object, Shape
from ..observation import created_at
from .messages import awaited_node, read_unplaced

_GROUP_KEYS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_QUEUE_KEYS = ("volcano.sh/queue-name", "scheduling.volcano.sh/queue-name")
EVICTION_ACTION = re.compile(r"Pod is evicted, because of (\S{1,60})")


class _Spec(Shape, frozen=True):
    node_name: str = ""
    scheduler_name: str = "volcano"


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None
    nominated_node_name: str = ""


def read_membership(obj: Object) -> Membership | None:
    group = obj.metadata.annotation(*_GROUP_KEYS)
    return Membership("volcano", group, obj.metadata.annotation(*_QUEUE_KEYS)) if group else None


def read_pod(pod: Object) -> list[Facet]:
    spec, status = pod.spec_as(_Spec), pod.status_as(_Status)
    conditions = {condition.type: condition for condition in status.conditions or ()}
    facets: list[Facet] = []
    if not spec.node_name:
        scheduled = conditions.get("PodScheduled")
        message, nominated = scheduled.message if scheduled else "", status.nominated_node_name
        waits_elsewhere = bool(nominated) and awaited_node(message) not in (None, nominated)
        facets.append(replace(read_unplaced(facts.PodLeftPending, message), waits_elsewhere=waits_elsewhere))
    ready, disrupted = conditions.get("Ready"), conditions.get("DisruptionTarget")
    action = EVICTION_ACTION.match(ready.message) if ready and ready.reason == "Evict" else None
    if disrupted and disrupted.holds and disrupted.message.startswith(f"{spec.scheduler_name}: preempting"):
        facets.append(facts.PodEvicted(disrupted.since or created_at(pod), action[1] if action else None))
    elif ready and action:  # Before v1.13 this is the only mark.
        facets.append(facts.PodEvicted(ready.since or created_at(pod), action[1]))
    return facets
