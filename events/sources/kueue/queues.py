"""Reads ClusterQueues, Cohorts, LocalQueues, ResourceFlavors and WorkloadPriorityClasses."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Raw
from msgspec.json import decode

from ...facts.configuration import Configured, QueueReported
from ...facts.kueue import queues as facts
from ...facts.values import Quota, Requirement
from ...quantity import parse_quantity, to_amount
from ..objects import Condition, Object, Shape
from ..pod_specs import Expression, Int32, TolerationShape

Quantity = str | int | float


class _Resource(Shape, frozen=True):
    name: str
    nominal_quota: Quantity = 0
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None
    total: Quantity = 0

    def read(self) -> Quota:
        borrowing, lending = self.borrowing_limit, self.lending_limit
        return Quota(
            nominal=to_amount(self.name, self.nominal_quota),
            borrowing_limit=None if borrowing is None else to_amount(self.name, borrowing),
            lending_limit=None if lending is None else to_amount(self.name, lending),
        )


class _Flavor(Shape, frozen=True):
    name: str
    resources: tuple[_Resource, ...] = ()

    def read(self) -> facts.FlavorQuota:
        return facts.FlavorQuota(name=self.name, quotas={each.name: each.read() for each in self.resources})


class _Group(Shape, frozen=True):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[_Flavor, ...] = ()

    def read(self) -> facts.ResourceGroup:
        return facts.ResourceGroup(resources=self.covered_resources, flavors=tuple(f.read() for f in self.flavors))


class _Borrowing(Shape, frozen=True):
    policy: str = "Never"
    max_priority_threshold: Int32 | None = None


class _Preemption(Shape, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: _Borrowing = _Borrowing()


class _Fungibility(Shape, frozen=True):
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = "TryNextFlavor"
    preference: str | None = None


class _Selector(Shape, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Expression, ...] = ()

    def read(self) -> tuple[Requirement, ...]:
        labels = (Expression(key, "In", (value,)) for key, value in sorted((self.match_labels or {}).items()))
        return tuple(expression.read() for expression in (*labels, *self.match_expressions))


class _Weight(Shape, frozen=True):
    weight: Quantity = 1


class _Scope(Shape, frozen=True):
    admission_mode: str | None = None


class _Check(Shape, frozen=True):
    name: str


class _CheckStrategy(Shape, frozen=True):
    admission_checks: tuple[_Check, ...] = ()


class _Spec(Shape, frozen=True):
    """The fields of all these kinds, under their names in every API version."""

    cohort: str | None = None
    cohort_name: str | None = None
    parent: str | None = None
    parent_name: str | None = None
    resource_groups: tuple[_Group, ...] = ()
    fair_sharing: _Weight = _Weight()
    preemption: _Preemption = _Preemption()
    queueing_strategy: str = "BestEffortFIFO"
    flavor_fungibility: _Fungibility = _Fungibility()
    namespace_selector: _Selector | None = None
    stop_policy: str = "None"
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: _CheckStrategy = _CheckStrategy()
    admission_scope: _Scope = _Scope()
    concurrent_admission_policy: Raw = Raw()
    cluster_queue: str = ""
    node_labels: dict[str, str] | None = None
    node_taints: tuple[TolerationShape, ...] = ()
    tolerations: tuple[TolerationShape, ...] = ()
    topology_name: str | None = None

    @property
    def weight(self) -> float:
        return float(parse_quantity(self.fair_sharing.weight))


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None
    flavors_reservation: tuple[_Flavor, ...] | None = None
    flavors_usage: tuple[_Flavor, ...] | None = None
    fair_sharing: Raw = Raw()


class _Counts(Shape, frozen=True):
    pending_workloads: int = 0
    reserving_workloads: int = 0
    admitted_workloads: int = 0


def _cluster_queue(name: str, _: str, spec: _Spec) -> Configured:
    preemption, fungibility = spec.preemption, spec.flavor_fungibility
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
            when_can_borrow=_stop_search(fungibility.when_can_borrow),
            when_can_preempt=_stop_search(fungibility.when_can_preempt),
            preference=fungibility.preference,
            admission_mode=spec.admission_scope.admission_mode,
            concurrent_admission=bool(spec.concurrent_admission_policy),
        ),
        namespaces=None if spec.namespace_selector is None else spec.namespace_selector.read(),
        stop_policy=spec.stop_policy,
        checks=(*spec.admission_checks, *(c.name for c in spec.admission_checks_strategy.admission_checks)),
    )


def _stop_search(policy: str) -> str:
    return "MayStopSearch" if policy in ("Borrow", "Preempt") else policy


def _cohort(name: str, _: str, spec: _Spec) -> Configured:
    groups = tuple(group.read() for group in spec.resource_groups)
    parent = spec.parent_name or spec.parent or None
    return facts.CohortConfigured(name=name, parent=parent, groups=groups, weight=spec.weight)


def _local_queue(name: str, namespace: str, spec: _Spec) -> Configured:
    return facts.LocalQueueConfigured(
        name=name, namespace=namespace, queue=spec.cluster_queue, stop_policy=spec.stop_policy, weight=spec.weight
    )


def _flavor(name: str, _: str, spec: _Spec) -> Configured:
    return facts.FlavorConfigured(
        name=name,
        labels=spec.node_labels or {},
        taints=tuple(taint.read() for taint in spec.node_taints),
        tolerations=tuple(toleration.read() for toleration in spec.tolerations),
        topology=spec.topology_name,
    )


def _priority_class(found: Object) -> Configured:
    return facts.PriorityClassConfigured(name=found.metadata.name, value=decode(found.value or b"0", type=int))


def _from_spec(read: Callable[[str, str, _Spec], Configured]) -> Callable[[Object], Configured]:
    @lru_cache(maxsize=4096)
    def read_once(name: str, namespace: str, raw: bytes) -> Configured:
        return read(name, namespace, decode(b"{}" if raw in (b"", b"null") else raw, type=_Spec))

    return lambda found: read_once(found.metadata.name, found.metadata.namespace, bytes(found.spec))


READERS: dict[str, Callable[[Object], Configured]] = {
    "ClusterQueue": _from_spec(_cluster_queue),
    "Cohort": _from_spec(_cohort),
    "LocalQueue": _from_spec(_local_queue),
    "ResourceFlavor": _from_spec(_flavor),
    "WorkloadPriorityClass": _priority_class,
}


def read_report(found: Object) -> QueueReported | None:
    status = decode(found.status, type=_Status) if bytes(found.status) not in (b"", b"null") else None
    if status is None or not status.conditions:
        return None
    reserved = {
        flavor.name: amounts
        for flavor in status.flavors_reservation or status.flavors_usage or ()
        if (amounts := {r.name: amount for r in flavor.resources if (amount := to_amount(r.name, r.total))})
    }
    inactive = next((c.reason for c in status.conditions if c.type == "Active" and not c.holds), None)
    return QueueReported(inactive_reason=inactive, reserved=reserved, has_share=bool(status.fair_sharing))


def workloads_counted(local_queue: Object) -> int | None:
    """How many of a LocalQueue's workloads wait or hold quota, by its own status."""
    counts = decode(local_queue.status or b"null", type=_Counts | None)
    return counts and counts.pending_workloads + max(counts.reserving_workloads, counts.admitted_workloads)
