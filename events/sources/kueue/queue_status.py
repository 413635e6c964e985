"""Reads what Kueue itself reports in the status of a ClusterQueue or a LocalQueue."""

from msgspec import Raw
from msgspec.json import decode

from ...facts.configuration import QueueReported
from ...facts.values import Amounts
from ...quantity import parse_quantity, to_amount
from ...times import parse_time
from ..objects import Condition, Object, Quantities, Shape
from .queues import FlavorQuotasShape

_LARGEST = 2**63


class _ClusterQueueStatus(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None
    flavors_reservation: tuple[FlavorQuotasShape, ...] | None = None
    flavors_usage: tuple[FlavorQuotasShape, ...] | None = None  # Older versions have only this.
    fair_sharing: Raw = Raw()


class _UsageSample(Shape, frozen=True):
    consumed_resources: Quantities | None = None
    last_update: str | None = None


class _LocalFairSharing(Shape, frozen=True):
    admission_fair_sharing_status: _UsageSample | None = None


class _LocalQueueStatus(Shape, frozen=True):
    pending_workloads: int = 0
    reserving_workloads: int = 0
    admitted_workloads: int = 0
    fair_sharing: _LocalFairSharing | None = None


def read_report(cluster_queue: Object) -> QueueReported | None:
    """None until Kueue has written the queue's conditions."""
    status = cluster_queue.status_as(_ClusterQueueStatus)
    if not status.conditions:
        return None
    flavors = status.flavors_reservation or status.flavors_usage or ()
    reserved = {flavor.name: amounts for flavor in flavors if (amounts := _nonzero_totals(flavor))}
    inactive_reasons = (
        condition.reason for condition in status.conditions if condition.type == "Active" and not condition.holds
    )
    return QueueReported(
        inactive_reason=next(inactive_reasons, None), reserved=reserved, has_share=bool(status.fair_sharing)
    )


def read_usage(local_queue: Object) -> QueueReported | None:
    """None without admission fair sharing."""
    fair_sharing = local_queue.status_as(_LocalQueueStatus).fair_sharing
    sample = fair_sharing.admission_fair_sharing_status if fair_sharing else None
    if sample is None or not sample.last_update:
        return None
    amounts = {resource: parse_quantity(amount) for resource, amount in (sample.consumed_resources or {}).items()}
    consumed = {resource: float(min(amount, _LARGEST)) for resource, amount in amounts.items() if amount > 0}
    return QueueReported(consumed=consumed, sampled_at=parse_time(sample.last_update))


def _nonzero_totals(flavor: FlavorQuotasShape) -> Amounts:
    return {
        resource.name: amount for resource in flavor.resources if (amount := to_amount(resource.name, resource.total))
    }


def reported_workload_count(local_queue: Object) -> int | None:
    """How many of a LocalQueue's workloads wait or hold quota, by its own status."""
    status = decode(local_queue.status or b"null", type=_LocalQueueStatus | None)
    if status is None:
        return None
    # Older versions count only the admitted ones.
    holding_quota = max(status.reserving_workloads, status.admitted_workloads)
    return status.pending_workloads + holding_quota
