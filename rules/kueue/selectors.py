"""Label selectors, and whether a pod set can use a flavor's nodes."""

from collections.abc import Collection, Mapping

from ...events.facts.kueue.queues import FlavorConfigured
from ...events.facts.kueue.workloads import PodSet
from ...events.facts.values import Requirement, Toleration


def matches(term: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(term.key)
    match term.operator:
        case "In" | "NotIn":
            return (value in term.values) == (term.operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (term.operator == "Exists")
        case _:
            try:
                difference = int(value or "") - int(term.values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if term.operator == "Gt" else difference < 0


def suits(pod_set: PodSet, flavor: FlavorConfigured, keys: Collection[str]) -> bool:
    """Kueue looks only at the label `keys` that flavors set. The rest is for kube-scheduler."""
    tolerations = (*pod_set.tolerations, *flavor.tolerations)
    for taint in flavor.taints:
        if taint.effect != "PreferNoSchedule" and not any(_tolerates(each, taint) for each in tolerations):
            return False
    if any(key in keys and flavor.labels.get(key) != value for key, value in pod_set.node_selector.items()):
        return False
    return not pod_set.affinity or any(
        all(matches(term, flavor.labels) for term in terms if term.key in keys) for terms in pod_set.affinity
    )


def _tolerates(toleration: Toleration, taint: Toleration) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )
