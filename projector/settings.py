"""The history of all that is configured: queues, the scheduler, and what else its rules need."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from ..events.event import Event, read_fact, write_fact, writes
from ..events.facts.base import Deleted, Fact
from ..events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from .rows import FOREVER, SettingRow

# The latest time that the cluster is known to have reached at a resourceVersion.
Clock = Callable[[int], int]
Setup = TypeVar("Setup")


def setting_rows(events: Iterable[Event], last_report: Fact | None, clock: Clock) -> Iterator[SettingRow]:
    """Of a queue's status, only whether it is active and whether it has a share are settings."""
    for event in (event for write in writes(events) for event in write):
        if isinstance(fact := event.fact, QueueReported):
            condition = QueueReported(inactive_reason=fact.inactive_reason, has_share=fact.has_share)
            if condition == last_report:
                continue
            event = event._replace(fact=(last_report := condition))
        is_vague = event.time_source == "inferred"
        time = max(event.time, clock(event.resource_version)) if is_vague else event.time
        backdated = event.reconstructed and not is_vague and isinstance(fact, Configured)
        yield SettingRow(event.uid, event.resource_version, event.ordinal, time, backdated, *write_fact(event.fact))


class Settings(Generic[Setup]):
    def __init__(
        self, rows: list[SettingRow], make: Callable[[Iterable[Configured], Mapping[str, QueueReported]], Setup]
    ) -> None:
        """The rows come in source order."""
        self._make = make
        self.changes = [(row, read_fact(row.type, row.type_version, row.data)) for row in rows]
        self._versions = [row.version for row in rows]
        self._backdated = [index for index, row in enumerate(rows) if row.backdated]
        self._queue_rows: dict[str, list[SettingRow]] = {}
        for row, fact in self.changes:
            if isinstance(fact, Configured) and fact.is_queue:
                self._queue_rows.setdefault(fact.name, []).append(row)
        self._setup = lru_cache(maxsize=16)(self._build)

    def at(self, version: int = FOREVER, time: int = 0) -> Setup:
        count = bisect_right(self._versions, version)
        early = (index for index in self._backdated if index >= count and self.changes[index][0].time <= time)
        return self._setup(count, tuple(early))

    def at_time(self, time: int) -> Setup:
        return self._setup(0, tuple(index for index, (row, _) in enumerate(self.changes) if row.time <= time))

    def specs_until(self, time: int) -> list[Configured]:
        return [fact for row, fact in self.changes if row.time <= time and isinstance(fact, Configured)]

    @cached_property
    def edits(self) -> list[tuple[int, str]]:
        """The time of each change, with the name of the queue whose spec it changed, if any."""
        changed = {row: name for name, rows in self._queue_rows.items() for row in rows[1:]}
        return [(row.time, changed.get(row, "")) for row, _ in self.changes]

    def uid_of(self, queue: str, version: int) -> str | None:
        named = self._queue_rows.get(queue, [])
        return next((row.uid for row in reversed(named) if row.version <= version), named[0].uid if named else None)

    def _build(self, count: int, others: tuple[int, ...]) -> Setup:
        specs: dict[str, Configured] = {}
        reports: dict[str, QueueReported] = {}
        # What we were first told of the scheduler also covers the time before.
        first_told = [(row, fact) for row, fact in self.changes if isinstance(fact, SchedulerConfigured)][:1]
        for row, fact in (*first_told, *self.changes[:count], *(self.changes[index] for index in others)):
            if isinstance(fact, Configured):
                specs[row.uid] = fact
            elif isinstance(fact, QueueReported):
                reports[row.uid] = fact
            elif isinstance(fact, Deleted):
                specs.pop(row.uid, None)
        # If a deletion was missed, a name has two objects. The later one stands.
        named = {spec.identity: uid for uid, spec in specs.items()}
        standing = named.values()
        return self._make(
            (specs[uid] for uid in standing), {specs[u].name: reports[u] for u in standing if u in reports}
        )
