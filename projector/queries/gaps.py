"""Finds the gaps that are still open, and that can bear on a period or on a workload."""

from collections.abc import Iterator, Sequence

from ...events.cached import cached_property
from ...events.event import Stream
from ...events.facts.cluster import CLUSTER_STREAM, JobJoined, PodJoined
from ...events.gaps import Gap, GapLog
from ...events.log import EventLog
from ..moment import FOREVER
from ..rows import GapRow, WorkloadRow
from ..schema import GAPS
from ..tables import StreamTables
from .disruptions import DisruptionQueries


class GapQueries:
    def __init__(self, log: EventLog, tables: StreamTables, workload_kind: str) -> None:
        self._log, self._tables, self._workload_kind = log, tables, workload_kind
        self._gap_log = GapLog(log, tables.stream)

    @cached_property
    def open(self) -> list[Gap]:
        """Those in which something may have been lost, in source order."""
        changed = {*filter(self._has_changed, self._recorded), *self._of_disrupted_pods()}
        # A job can come and go between two lists, but not without a trace on its queue or its pods.
        beside = (
            gap for gap in self._recorded if gap not in changed and any(_overlap(gap, other) for other in changed)
        )
        return sorted([*changed, *beside], key=lambda gap: (gap.from_version, gap.uid))

    @property
    def ever(self) -> list[Gap]:
        """With those that files have filled since, for a counter must not fall."""
        rows = self._tables.select(GAPS, "g", "AND kind != 'cut-short'")
        filled = (Gap(*row) for row in rows if self._gap_log.was_filled(row.uid))
        return [*self.open, *filled]

    def during(self, start: int, end: int) -> list[Gap]:
        """Those that bear on the time from `start` until before `end`."""
        return [gap for gap in self.open if gap.from_time < end and self._felt_until(gap) >= start]

    def at(self, time: int) -> list[Gap]:
        """Those that bear on the state at a time. What was missed stays missing until a list shows it."""
        return [gap for gap in self.open if gap.from_time <= time < self._listed_at(gap)]

    def unwatched_since(self, time: int) -> int | None:
        """When the workloads were last watched, if they were not at that time."""
        outages = (gap for gap in self.open if gap.kind == "not-watched" and not self.is_of_settings(gap))
        # In a question about the past, the gap is cut off at that time, and no list has ended it.
        around = (gap for gap in outages if gap.from_time < time < gap.to_time + (gap.last_write is None))
        return min((gap.from_time for gap in around), default=None)

    def of_workload(self, row: WorkloadRow, pod_uids: Sequence[str], is_unlisted: bool) -> list[Gap]:
        """Where a list ended a gap, only the objects that it found changed can have lost anything."""
        ended = row.since if row.has_ended else None
        in_its_life = self.during(row.created or 0, FOREVER if ended is None else ended + 1)
        if is_unlisted:
            return in_its_life
        listed = [gap for gap in self.open if gap.last_write is not None and not self.is_of_settings(gap)]
        events = (
            event
            for uid in ([row.uid, *pod_uids] if listed else ())
            for event in self._log.of_object(self._tables.stream.cluster, uid)
        )
        # With those that were superseded: a file may have shown the last write in a gap, and not those before.
        missed = {event.resource_version for event in events if event.reconstructed}
        return [
            *(gap for gap in in_its_life if gap.last_write is None),
            *(gap for gap in listed if any(gap.from_version < version <= gap.to_version for version in missed)),
        ]

    def since_last_heard(self, row: WorkloadRow, time: int) -> list[Gap]:
        """Those that may hide what became of a workload by a time: neither a write nor a list has shown it since.

        The time before a list is not among them, since that list has the workload or leaves it out.
        """
        gaps = [
            gap
            for gap in self.at(time)
            if (gap.is_a_hole or gap.kind == "unreadable-records") and gap.of_kind in ("", self._workload_kind)
        ]
        if row.has_ended or not gaps:
            return []
        cluster = self._tables.stream.cluster
        last_write = max((event.resource_version for event in self._log.of_object(cluster, row.uid)), default=FOREVER)
        # A service has listed everything, so a hole in a file hides nothing of the present.
        watched = max((position.version for position in self._log.positions(cluster).values()), default=0)
        return [
            gap for gap in gaps if last_write < gap.to_version and not (gap.is_a_hole and watched >= gap.to_version)
        ]

    def is_of_settings(self, gap: Gap) -> bool:
        """Whether it concerns only queues, nodes or the like, and so cannot hide an eviction."""
        return gap.of_kind not in ("", self._workload_kind, PodJoined.kind, JobJoined.kind)

    @property
    def last_listed(self) -> int:
        """When a list of all workloads last ended a gap, or else zero."""
        lists = (gap for gap in self._recorded if gap.last_write is not None and gap.of_kind == self._workload_kind)
        return max((gap.to_time for gap in lists), default=0)

    @property
    def hides_deletions(self) -> bool:
        """Whether a workload that seems to exist now may have been deleted."""
        return any(self._felt_until(gap) == FOREVER for gap in self.open)

    @cached_property
    def _recorded(self) -> list[Gap]:
        rows = self._tables.select(GAPS, "g", "AND kind != 'cut-short'")
        return [_up_to(row, gap) for row in rows for gap in self._gap_log.left_of(row.uid) if gap.start <= _end(row)]

    def _of_disrupted_pods(self) -> Iterator[Gap]:
        """For a scheduler that can do without pods, their gaps count where a job's pods were stopped."""
        of_cluster = GapLog(self._log, Stream(self._tables.stream.cluster, CLUSTER_STREAM))
        known, disruptions = {gap.uid for gap in self._recorded}, DisruptionQueries(self._tables)
        for gap in of_cluster.open_gaps(["not-watched"]):
            is_new = gap.of_kind == PodJoined.kind and gap.last_write is not None and gap.uid not in known
            if is_new and disruptions.during(gap.from_time, gap.to_time + 1):
                yield gap

    def _has_changed(self, gap: Gap) -> bool:
        """False if a list found its kind as it had been, and nothing else was written meanwhile."""
        if gap.last_write is None or gap.last_write > gap.from_version:
            return True
        writes = self._gap_log.writes(gap.from_version, gap.to_version)
        return any(write.reconstructed or write.time > gap.from_time for write in writes)

    def _felt_until(self, gap: Gap) -> int:
        """A deletion that went unseen keeps its effect until a list shows what is left."""
        return self._listed_at(gap) if gap.kind == "deletions-unseen" else gap.to_time

    def _listed_at(self, gap: Gap) -> int:
        """When all of its kind were next listed."""
        of_kind = gap.of_kind or self._workload_kind
        lists = (other for other in self._recorded if other.last_write is not None and other.of_kind == of_kind)
        return min((later.to_time for later in lists if later.to_version >= gap.to_version), default=FOREVER)


def _end(row: GapRow) -> tuple[int, int]:
    return row.to_version, row.to_time


def _up_to(row: GapRow, gap: Gap) -> Gap:
    """In a question about the past the row ends early, and the list that ended the gap is yet to come."""
    if gap.to_version <= row.to_version and gap.to_time <= row.to_time:
        return gap
    is_unchanged = gap.last_write is not None and gap.last_write <= gap.from_version
    to_version, to_time = min(gap.to_version, row.to_version), min(gap.to_time, row.to_time)
    return gap._replace(to_version=to_version, to_time=to_time, last_write=gap.last_write if is_unchanged else None)


def _overlap(gap: Gap, other: Gap) -> bool:
    return gap.from_time <= other.to_time and other.from_time <= gap.to_time
