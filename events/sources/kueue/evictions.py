"""Reads what a Workload's status says of its evictions: the latest one, and Kueue's tally of them all."""

from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from ...facts.kueue import workloads as facts
from ..objects import Condition, Shape
from ..pod_specs import Count
from .messages import PREVIOUSLY, read_preemption, reason_from_message, split_reason

# A failed check may withdraw the admission in a write of its own, up to this long before the eviction.
_WITHDRAWAL_SECONDS = 60


class _EvictionCount(Shape, frozen=True):
    reason: str
    count: Count
    underlying_cause: str = ""


class SchedulingStatsShape(Shape, frozen=True):
    evictions: tuple[_EvictionCount, ...] = ()


@lru_cache(maxsize=2048)
def read_tally(stats: SchedulingStatsShape | None) -> facts.EvictionsTallied:
    """The counts are keyed by "reason/underlying cause"."""
    counts: dict[str, int] = {}
    for entry in stats.evictions if stats else ():
        reason, cause = split_reason(entry.reason)
        counts[f"{reason}/{entry.underlying_cause or cause}"] = entry.count
    return facts.EvictionsTallied(counts=counts)


def read_eviction(
    conditions: dict[str, Condition], since: dict[str, int], tally: facts.EvictionsTallied
) -> facts.Evicted | None:
    """The latest eviction, even if it is over. `conditions` and their times, `since`, are keyed by type."""
    holds = conditions["Evicted"].holds
    eviction = _current_eviction(conditions, since) if holds else _past_eviction(conditions, since, tally)
    stage = _stage(conditions, since)
    return replace(eviction, stage=stage) if eviction and stage else eviction


def _stage(conditions: dict[str, Condition], since: dict[str, int]) -> Literal["waiting", "reserved"] | None:
    """None if it may have been admitted. Kueue never removes the Admitted condition, so without one it never was."""
    admitted, reserved = conditions.get("Admitted"), conditions.get("QuotaReserved")
    if not conditions["Evicted"].holds:
        return None if admitted else "reserved"
    evicted_at, has_quota = since["Evicted"], reserved is not None and reserved.holds
    if admitted:
        latest = min(since["QuotaReserved"], evicted_at - 1) if has_quota else evicted_at - _WITHDRAWAL_SECONDS
        if admitted.holds or since["Admitted"] > latest:
            return None
    return "reserved" if has_quota or (reserved and since["QuotaReserved"] >= evicted_at) else "waiting"


def _current_eviction(conditions: dict[str, Condition], since: dict[str, int]) -> facts.Evicted:
    evicted = conditions["Evicted"]
    reason, cause = split_reason(evicted.reason)
    if reason == "Preempted":
        preempted = conditions.get("Preempted")
        preemption_reason = preempted.reason if preempted and preempted.holds else None
        return _preempted(since["Evicted"], evicted.message, preemption_reason)
    return facts.Evicted(at=since["Evicted"], reason=reason, cause=cause, message=evicted.message)


def _past_eviction(
    conditions: dict[str, Condition], since: dict[str, int], tally: facts.EvictionsTallied
) -> facts.Evicted | None:
    """The next reservation sets Evicted to false and overwrites its reason and time. Only the message is left."""
    evicted = conditions["Evicted"]
    message = evicted.message
    while message.startswith(PREVIOUSLY):
        message = message.removeprefix(PREVIOUSLY)
    reason = reason_from_message(message) or _only_reason(tally)
    if reason is None and message == evicted.message:
        return None  # Nothing shows that it was ever evicted.

    at = since["Evicted"]
    # Requeued dates the release, which is closer. But it stays true, so it keeps the time of the first one.
    requeued = conditions.get("Requeued")
    if requeued and requeued.message == message and sum(tally.counts.values()) == 1:
        at = min(at, since["Requeued"])
    if reason == "Preempted":
        return _preempted(at, message, None)
    return facts.Evicted(at=at, reason=reason or "Unknown", message=message)


def _only_reason(tally: facts.EvictionsTallied) -> str | None:
    """The reason that all the counted evictions share, if they do."""
    reasons = {key.partition("/")[0] for key in tally.counts}
    return reasons.pop() if len(reasons) == 1 else None


@lru_cache(maxsize=2048)
def _preempted(at: int, message: str, preemption_reason: str | None) -> facts.Preempted:
    preemption = read_preemption(message, preemption_reason)
    return facts.Preempted(at=at, reason="Preempted", message=message, preemption=preemption)
