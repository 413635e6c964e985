"""The history of all that is configured: queues, the scheduler, and what else its rules need."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from ..events.cached import cached_property
from ..events.event import Event, read_fact, standing, write_fact
from ..events.facts.base import Deleted, Fact
from ..events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from .moment import Moment
from .rows import SettingRow

# The latest time that the cluster is known to have reached at a resourceVersion.
Clock = Callable[[int], int]
Setup = TypeVar("Setup")
_Identity = tuple[str, str, str]


class Change(NamedTuple):
    row: SettingRow
    fact: Fact


class Edit(NamedTuple):
    time: int
    queue: str  # empty unless it changed the spec of a queue that existed


def setting_rows(events: Iterable[Event], last_report: Fact | None, clock: Clock) -> Iterator[SettingRow]:
    """Of one object. `last_report` is that in the last row before these events."""
    for event in standing(events):
        fact = event.fact
        if isinstance(fact, QueueReported):
            if fact.consumed is not None:  # It changes all the time, and is read from the log when it is needed.
                continue
            # Of a queue's status, only whether it is active and whether it has a share are settings.
            fact = QueueReported(inactive_reason=fact.inactive_reason, has_share=fact.has_share)
            if fact == last_report:
                continue
            last_report = fact
        elif not isinstance(fact, Configured | Deleted):
            continue
        is_vague = event.time_source == "inferred"
        time = max(event.time, clock(event.resource_version)) if is_vague else event.time
        backdated = event.reconstructed and not is_vague and isinstance(fact, Configured)
        yield SettingRow(event.uid, event.resource_version, event.ordinal, time, backdated, *write_fact(fact))


class Settings(Generic[Setup]):
    """Gives a scheduler's `Setup` at any moment."""

    def __init__(
        self, rows: list[SettingRow], make: Callable[[Iterable[Configured], Mapping[str, QueueReported]], Setup]
    ) -> None:
        """The rows come in source order. `make` takes the specs, and the queues' reports by name."""
        self._make = make
        self.changes = [Change(row, read_fact(row.type, row.type_version, row.data)) for row in rows]
        self._versions = [row.version for row in rows]
        self._backdated = [index for index, row in enumerate(rows) if row.backdated]
        self._rows_by_identity: dict[_Identity, list[SettingRow]] = {}
        self._queue_rows: dict[str, list[SettingRow]] = {}
        for row, fact in self.changes:
            if isinstance(fact, Configured):
                self._rows_by_identity.setdefault(fact.identity, []).append(row)
                if fact.is_queue:
                    self._queue_rows.setdefault(fact.name, []).append(row)
        self._setup = lru_cache(maxsize=16)(self._build)

    def at(self, moment: Moment) -> Setup:
        if moment.version is None:
            written, candidates = 0, range(len(self.changes))
        else:
            written = bisect_right(self._versions, moment.version)
            candidates = (index for index in self._backdated if index >= written)
        in_time = (index for index in candidates if self.changes[index].row.time <= moment.time)
        return self._setup(written, tuple(in_time))

    def with_deleted(self, time: int) -> Setup:
        """Each object as it last was by then, even if it had been deleted since."""
        in_time = (index for index, (row, _) in enumerate(self.changes) if row.time <= time)
        return self._setup(0, tuple(index for index in in_time if not isinstance(self.changes[index].fact, Deleted)))

    def specs_until(self, time: int) -> list[Configured]:
        return [fact for row, fact in self.changes if row.time <= time and isinstance(fact, Configured)]

    @cached_property
    def edits(self) -> list[Edit]:
        """One for each change."""
        edited_queue = {row: name for name, rows in self._queue_rows.items() for row in rows[1:]}
        return [Edit(row.time, edited_queue.get(row, "")) for row, _ in self.changes]

    def uid_of(self, queue: str | _Identity, version: int) -> str | None:
        """Of the queue that had this name or identity after a resourceVersion, or else of the first that had it."""
        rows = self._queue_rows.get(queue, []) if isinstance(queue, str) else self._rows_by_identity.get(queue, [])
        return next((row.uid for row in reversed(rows) if row.version <= version), rows[0].uid if rows else None)

    def _build(self, count: int, further: tuple[int, ...]) -> Setup:
        """From the first `count` changes, and those with the `further` indexes."""
        # What we were first told of the scheduler also covers the time before.
        first_given = [change for change in self.changes if isinstance(change.fact, SchedulerConfigured)][:1]
        specs: dict[str, Configured] = {}
        reports: dict[str, QueueReported] = {}
        for row, fact in (*first_given, *self.changes[:count], *(self.changes[index] for index in further)):
            if isinstance(fact, Configured):
                specs[row.uid] = fact
            elif isinstance(fact, QueueReported):
                reports[row.uid] = fact
            elif isinstance(fact, Deleted):
                specs.pop(row.uid, None)
        # If a deletion was missed, a name has two objects. The later one stands.
        uids = {spec.identity: uid for uid, spec in specs.items()}.values()
        reports_by_name = {specs[uid].name: reports[uid] for uid in uids if uid in reports}
        return self._make((specs[uid] for uid in uids), reports_by_name)
