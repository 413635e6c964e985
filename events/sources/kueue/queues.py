"""Reads the specs of ClusterQueues, Cohorts, LocalQueues, ResourceFlavors and WorkloadPriorityClasses."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec import Raw
from msgspec.json import decode
from msgspec.structs import replace

from ...facts.configuration import Configured
from ...facts.kueue import queues as facts
from ...facts.values import Quota, Requirement
from ...quantity import parse_quantity, to_amount
from ..objects import Object, Shape, is_absent, undeclared
from ..pod_specs import Int32, RequirementShape, TolerationShape

Quantity = str | int | float


class _ResourceQuota(Shape, frozen=True):
    name: str
    nominal_quota: Quantity = 0
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None
    total: Quantity = 0  # only in a status

    def read(self) -> Quota:
        return Quota(
            nominal=to_amount(self.name, self.nominal_quota),
            borrowing_limit=None if self.borrowing_limit is None else to_amount(self.name, self.borrowing_limit),
            lending_limit=None if self.lending_limit is None else to_amount(self.name, self.lending_limit),
        )


class FlavorQuotasShape(Shape, frozen=True):
    """A flavor's quotas in a spec, or its usage in a status."""

    name: str
    resources: tuple[_ResourceQuota, ...] = ()

    def read(self) -> facts.FlavorQuota:
        quotas = {resource.name: resource.read() for resource in self.resources}
        return facts.FlavorQuota(name=self.name, quotas=quotas)


class _ResourceGroup(Shape, frozen=True):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotasShape, ...] = ()

    def read(self) -> facts.ResourceGroup:
        flavors = tuple(flavor.read() for flavor in self.flavors)
        return facts.ResourceGroup(resources=self.covered_resources, flavors=flavors)


class _BorrowWithinCohort(Shape, frozen=True):
    policy: str = "Never"
    max_priority_threshold: Int32 | None = None


class _Preemption(Shape, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: _BorrowWithinCohort = _BorrowWithinCohort()


class _FlavorFungibility(Shape, frozen=True):
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = "TryNextFlavor"
    preference: str | None = None


class _LabelSelector(Shape, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[RequirementShape, ...] = ()

    def read(self) -> tuple[Requirement, ...]:
        labels = sorted((self.match_labels or {}).items())
        from_labels = [Requirement(key=key, operator="In", values=(value,)) for key, value in labels]
        from_expressions = [expression.read() for expression in self.match_expressions]
        return (*from_labels, *from_expressions)


class _FairSharing(Shape, frozen=True):
    weight: Quantity = 1


class _AdmissionScope(Shape, frozen=True):
    admission_mode: str | None = None


class _AdmissionCheckRule(Shape, frozen=True):
    name: str


class _AdmissionChecksStrategy(Shape, frozen=True):
    admission_checks: tuple[_AdmissionCheckRule, ...] = ()


class _Spec(Shape, frozen=True):
    """The fields of all these kinds, under their names in every API version."""

    # ClusterQueues and Cohorts
    cohort: str | None = None
    cohort_name: str | None = None
    parent: str | None = None
    parent_name: str | None = None
    resource_groups: tuple[_ResourceGroup, ...] = ()
    fair_sharing: _FairSharing = _FairSharing()
    preemption: _Preemption = _Preemption()
    queueing_strategy: str = "BestEffortFIFO"
    flavor_fungibility: _FlavorFungibility = _FlavorFungibility()
    namespace_selector: _LabelSelector | None = None
    stop_policy: str = "None"
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: _AdmissionChecksStrategy = _AdmissionChecksStrategy()
    admission_scope: _AdmissionScope = _AdmissionScope()
    concurrent_admission_policy: Raw = Raw()
    # LocalQueues, which also have a stop policy and a weight
    cluster_queue: str = ""
    # ResourceFlavors
    node_labels: dict[str, str] | None = None
    node_taints: tuple[TolerationShape, ...] = ()
    tolerations: tuple[TolerationShape, ...] = ()
    topology_name: str | None = None

    @property
    def weight(self) -> float:
        return float(parse_quantity(self.fair_sharing.weight))


def _cluster_queue(name: str, _namespace: str, spec: _Spec) -> Configured:
    preemption, fungibility = spec.preemption, spec.flavor_fungibility
    checks_by_strategy = (rule.name for rule in spec.admission_checks_strategy.admission_checks)
    return facts.QueueConfigured(
        name=name,
        parent=spec.cohort_name or spec.cohort or None,
        groups=tuple(group.read() for group in spec.resource_groups),
        weight=spec.weight,
        policy=facts.Policy(
            within_queue=preemption.within_cluster_queue,
            reclaim=preemption.reclaim_within_cohort,
            borrow=preemption.borrow_within_cohort.policy,
            threshold=preemption.borrow_within_cohort.max_priority_threshold,
            queueing=spec.queueing_strategy,
            when_can_borrow=_fungibility_policy(fungibility.when_can_borrow),
            when_can_preempt=_fungibility_policy(fungibility.when_can_preempt),
            preference=fungibility.preference,
            admission_mode=spec.admission_scope.admission_mode,
            concurrent_admission=bool(spec.concurrent_admission_policy),
        ),
        namespaces=None if spec.namespace_selector is None else spec.namespace_selector.read(),
        stop_policy=spec.stop_policy,
        checks=(*spec.admission_checks, *checks_by_strategy),
    )


def _fungibility_policy(policy: str) -> str:
    """Borrow and Preempt are older names of MayStopSearch."""
    return "MayStopSearch" if policy in ("Borrow", "Preempt") else policy


def _cohort(name: str, _namespace: str, spec: _Spec) -> Configured:
    groups = tuple(group.read() for group in spec.resource_groups)
    parent = spec.parent_name or spec.parent or None
    return facts.CohortConfigured(name=name, parent=parent, groups=groups, weight=spec.weight)


def _local_queue(name: str, namespace: str, spec: _Spec) -> Configured:
    return facts.LocalQueueConfigured(
        name=name, namespace=namespace, queue=spec.cluster_queue, stop_policy=spec.stop_policy, weight=spec.weight
    )


def _flavor(name: str, _namespace: str, spec: _Spec) -> Configured:
    return facts.FlavorConfigured(
        name=name,
        labels=spec.node_labels or {},
        taints=tuple(taint.read() for taint in spec.node_taints),
        tolerations=tuple(toleration.read() for toleration in spec.tolerations),
        topology=spec.topology_name,
    )


def _priority_class(obj: Object) -> Configured:
    return facts.PriorityClassConfigured(name=obj.metadata.name, value=decode(obj.value or b"0", type=int))


# The parts of a spec in which a newer Kueue may have a field that changes its decisions.
_SECTIONS: dict[str, type[Shape]] = {
    "preemption": _Preemption,
    "borrowWithinCohort": _BorrowWithinCohort,
    "flavorFungibility": _FlavorFungibility,
    "fairSharing": _FairSharing,
    "admissionScope": _AdmissionScope,
    "resourceGroups": _ResourceGroup,
    "flavors": FlavorQuotasShape,
    "resources": _ResourceQuota,
}


def _unknown_fields(json: bytes | Raw, shape: type[Shape]) -> Iterator[str]:
    """`json` is one section, or a list of them."""
    decoded = decode(json, type=list[dict[str, Raw]] | dict[str, Raw] | None) or []
    for fields in decoded if isinstance(decoded, list) else [decoded]:
        unknown = undeclared(fields, shape)
        yield from unknown
        for name in fields.keys() & _SECTIONS.keys() - set(unknown):
            yield from (f"{name}.{inner}" for inner in _unknown_fields(fields[name], _SECTIONS[name]))


def _cached_by_spec(read: Callable[[str, str, _Spec], Configured]) -> Callable[[Object], Configured]:
    """Most writes to a queue change only its status, so each spec is decoded once."""

    @lru_cache(maxsize=4096)
    def read_once(name: str, namespace: str, spec_json: bytes) -> Configured:
        if is_absent(spec_json):
            return read(name, namespace, _Spec())
        configured = read(name, namespace, decode(spec_json, type=_Spec))
        return replace(configured, unknown_fields=tuple(sorted(set(_unknown_fields(spec_json, _Spec)))))

    return lambda obj: read_once(obj.metadata.name, obj.metadata.namespace, bytes(obj.spec))


READERS: dict[str, Callable[[Object], Configured]] = {
    "ClusterQueue": _cached_by_spec(_cluster_queue),
    "Cohort": _cached_by_spec(_cohort),
    "LocalQueue": _cached_by_spec(_local_queue),
    "ResourceFlavor": _cached_by_spec(_flavor),
    "WorkloadPriorityClass": _priority_class,
}
