"""Groups evictions into incidents: a whole workload's eviction, or the pods that it lost in one scheduling cycle."""

from collections.abc import Iterable

from ..projector.queries.evictions import Judged
from .reasons import exact_reason

_CYCLE_SECONDS = 1
Incident = list[Judged]  # one eviction for each pod


def incidents(evictions: Iterable[Judged]) -> list[Incident]:
    in_order: list[Incident] = []
    latest: dict[tuple[str, str], Incident] = {}  # by workload and reason
    for judged in evictions:
        row = judged.eviction
        key = row.uid, exact_reason(row)
        if row.pod_uid is None or key not in latest or abs(row.time - latest[key][0].eviction.time) > _CYCLE_SECONDS:
            latest[key] = []
            in_order.append(latest[key])
        latest[key].append(judged)
    return in_order


def incidents_of(chosen: list[Judged], among: list[Judged]) -> list[Incident]:
    """Gives the whole incidents that the chosen evictions are part of, each once."""
    by_eviction = {judged.eviction.id: incident for incident in incidents(among) for judged in incident}
    repeating = [by_eviction[judged.eviction.id] for judged in chosen]
    by_first_eviction = {incident[0].eviction.id: incident for incident in repeating}
    return list(by_first_eviction.values())
