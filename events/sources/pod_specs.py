"""Reads a pod's spec. Only its requests and its placement are kept."""

from fractions import Fraction
from typing import Annotated

from msgspec import Meta, Raw

from ..facts.values import Amounts, Requirement, Toleration
from ..quantity import parse_quantity, round_up, to_amount
from .objects import Quantities, Shape

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
_ExactAmounts = dict[str, Fraction]  # Nothing is rounded until the pod's total is known.


class RequirementShape(Shape, frozen=True):
    """An entry of `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] | None = None

    def read(self) -> Requirement:
        return Requirement(key=self.key, operator=self.operator, values=self.values or ())


class TolerationShape(Shape, frozen=True):
    """A toleration, or a taint, which has the same fields but for the operator."""

    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def read(self) -> Toleration:
        return Toleration(key=self.key, operator=self.operator, value=self.value, effect=self.effect)


class _Resources(Shape, frozen=True):
    requests: Quantities | None = None
    limits: Quantities | None = None

    @property
    def stated(self) -> Quantities:
        """A request that is missing takes its limit."""
        return (self.limits or {}) | (self.requests or {})

    def read(self) -> _ExactAmounts:
        return {resource: parse_quantity(text) for resource, text in self.stated.items()}


class _Container(Shape, frozen=True):
    name: str = ""
    resources: _Resources = _Resources()
    restart_policy: str | None = None


class _NodeSelectorTerm(Shape, frozen=True):
    match_expressions: tuple[RequirementShape, ...] = ()

    def read(self) -> tuple[Requirement, ...]:
        return tuple(expression.read() for expression in self.match_expressions)


class _NodeSelector(Shape, frozen=True):
    node_selector_terms: tuple[_NodeSelectorTerm, ...] = ()


class _NodeAffinity(Shape, frozen=True):
    required_during_scheduling_ignored_during_execution: _NodeSelector = _NodeSelector()


class _Affinity(Shape, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class PodSpec(Shape, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    overhead: Quantities | None = None
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    tolerations: tuple[TolerationShape, ...] = ()
    resource_claims: tuple[Raw, ...] = ()

    def memory_limit(self, container_name: str) -> int | None:
        """The container's own, or else the pod's."""
        containers = (*self.init_containers, *self.containers)
        own = [container.resources for container in containers if container.name == container_name]
        limits = (read_amounts(resources.limits).get("memory") for resources in (*own, self.resources))
        return next(filter(None, limits), None)

    def required_affinity(self) -> tuple[tuple[Requirement, ...], ...]:
        required = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        return tuple(term.read() for term in required.node_selector_terms)


def read_amounts(quantities: Quantities | None) -> Amounts:
    return {resource: to_amount(resource, text) for resource, text in (quantities or {}).items()}


def pod_requests(pod: PodSpec) -> Amounts:
    """The most that the pod needs at any one time. Sidecars run beside everything that starts after them."""
    if len(pod.containers) == 1 and not (pod.init_containers or pod.resources.requests or pod.overhead):
        return dict(sorted(read_amounts(pod.containers[0].resources.stated).items()))  # There is nothing to add up.
    sidecars: _ExactAmounts = {}
    stages: list[_ExactAmounts] = []  # each init container in turn, and then the main containers together
    for container in pod.init_containers:
        with_sidecars = _sum(sidecars, container.resources.read())
        if container.restart_policy == "Always":  # This makes it a sidecar.
            sidecars = with_sidecars
        else:
            stages.append(with_sidecars)
    stages.append(_sum(sidecars, *(container.resources.read() for container in pod.containers)))

    resources = {resource for stage in stages for resource in stage}
    peak = {resource: max(stage.get(resource, Fraction()) for stage in stages) for resource in resources}
    pod_level = _Resources(requests=pod.resources.requests).read()  # These replace the containers' requests.
    overhead = _Resources(requests=pod.overhead).read()
    total = _sum(peak | pod_level, overhead)
    return {resource: round_up(resource, amount) for resource, amount in sorted(total.items())}


def _sum(*parts: _ExactAmounts) -> _ExactAmounts:
    total: _ExactAmounts = {}
    for part in parts:
        for resource, amount in part.items():
            total[resource] = total[resource] + amount if resource in total else amount
    return total
