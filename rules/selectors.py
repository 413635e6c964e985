"""Label selectors and tolerations, as Kubernetes evaluates them."""

from collections.abc import Mapping

from ..events.facts.cluster import Taint
from ..events.facts.values import Requirement, Toleration


def matches(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    """Evaluates one requirement of a label selector or a node affinity, as Kubernetes does."""
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case _:  # Gt or Lt
            try:
                number, bound = int(value or ""), int(requirement.values[0])
            except (ValueError, IndexError):
                return False
            return number > bound if requirement.operator == "Gt" else number < bound


def tolerates(toleration: Toleration, taint: Taint | Toleration) -> bool:
    """An empty effect or key in a toleration stands for any."""
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )
