"""When and where the recorded state is incomplete, because a namespace was erased."""

from collections.abc import Callable, Collection

from ..events.event import Stream
from ..events.facts.erasure import Erased
from ..events.log import EventLog
from .rows import EvictionRow, VerdictRow


class ErasedHistory:
    def __init__(self, log: EventLog, stream: Stream) -> None:
        self._erasures = log.erased_in(stream)
        self._caused = {eviction_id for erased in self._erasures for eviction_id in erased.evictions}

    def overlaps(self, start: int, end: int) -> bool:
        """Whether an erased namespace had workloads at any time from `start` until before `end`."""
        return any(_overlaps(erased, start, end) for erased in self._erasures)

    def may_have_caused(self, eviction: EvictionRow) -> bool:
        return eviction.id in self._caused

    def bears_on(self, eviction: EvictionRow, competing: Callable[[], Collection[str]] | None = None) -> bool:
        """`competing` gives the queues that its verdict rests on. Without it, all do."""
        active = [erased for erased in self._erasures if _overlaps(erased, eviction.time, eviction.time + 1)]
        if active and competing:
            active = [erased for erased in active if not set(erased.queues).isdisjoint(competing())]
        return bool(active) or self.may_have_caused(eviction)

    def without_false_alarm(self, verdict: VerdictRow, time: int) -> VerdictRow:
        """What is kept out of the log since the erasure may be what explains a preemption."""
        may_lack = any(erased.lives_on or time <= erased.made_until for erased in self._erasures)
        return unverifiable(verdict) if may_lack and verdict.verdict == "contradicted" else verdict


def unverifiable(verdict: VerdictRow) -> VerdictRow:
    return verdict._replace(verdict="unverifiable", derived_reason=None, obstacle="namespace-erased")


def _overlaps(erased: Erased, start: int, end: int) -> bool:
    if erased.active is None:
        return False
    since, until = erased.active
    return since < end and start <= until
