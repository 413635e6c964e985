"""The history of queues, cohorts, flavors and the scheduler's configuration."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..events.event import Event, read_fact, to_row, writes
from ..events.fact import Deleted, Fact
from ..events.queue_facts import Configured, QueueConfigured, QueueReported, SchedulerConfigured
from ..rules.kueue.setup import Setup
from .rows import FOREVER, SettingRow
from .story import Clock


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
        yield SettingRow(event.uid, event.resource_version, event.ordinal, time, backdated, *to_row(event)[8:])


class Settings:
    def __init__(self, rows: list[SettingRow]) -> None:
        """The rows come in source order."""
        self.changes = [(row, read_fact(row.type, row.type_version, row.data)) for row in rows]
        self._versions = [row.version for row in rows]
        self._backdated = [index for index, row in enumerate(rows) if row.backdated]
        self._queue_rows: dict[str, list[SettingRow]] = {}
        for row, fact in self.changes:
            if isinstance(fact, QueueConfigured):
                self._queue_rows.setdefault(fact.name, []).append(row)
        self._setup = lru_cache(maxsize=16)(self._build)

    def at(self, version: int = FOREVER, time: int = 0) -> Setup:
        count = bisect_right(self._versions, version)
        early = (index for index in self._backdated if index >= count and self.changes[index][0].time <= time)
        return self._setup(count, tuple(early))

    def at_time(self, time: int) -> Setup:
        return self._setup(0, tuple(index for index, (row, _) in enumerate(self.changes) if row.time <= time))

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
        named = {(spec.type, getattr(spec, "namespace", ""), spec.name): uid for uid, spec in specs.items()}
        standing = named.values()
        return Setup((specs[uid] for uid in standing), {specs[u].name: reports[u] for u in standing if u in reports})
