"""Reads the rows of one scheduler in one cluster. No question about one workload or moment replays the whole log."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar

from sqlite_utils import Database

from ..events.cached import cached_property
from ..events.event import Event, Stream, standing
from ..events.facts.base import Announcement, Fact
from ..events.facts.cluster import CLUSTER_STREAM
from ..events.heartbeat import heartbeats
from ..events.log import EventLog
from ..events.schedulers import descriptor_of
from .cluster.history import ClusterHistory
from .disruptions.members import Members
from .disruptions.records import Records
from .layout import Layout
from .moment import FOREVER, LATEST, Moment
from .queries.disruptions import DisruptionQueries
from .queries.evictions import EvictionQueries
from .queries.gaps import GapQueries
from .queries.pods import PodQueries
from .queries.spans import SpanQueries
from .queries.streams import coverage_of
from .queries.sums import SumQueries
from .queries.workloads import WorkloadQueries
from .rows import SettingRow, WorkloadRow
from .schema import ANNOUNCEMENTS, SETTINGS
from .settings import Edit
from .stories import Story, story_of
from .tables import StreamTables
from .tenancy import Tenancy

BEHIND = 0  # In place of `watched_until`: the cluster should be being recorded, and is not.
_SomeHistory = TypeVar("_SomeHistory", bound="History")
_Asked = TypeVar("_Asked", bound=Hashable)
_Result = TypeVar("_Result")


class History(ABC):
    """Each scheduler extends it with what its own rules take."""

    workload_kind: ClassVar[str]
    workload_aliases: ClassVar[tuple[str, ...]] = ()  # kubectl's short names for that kind
    job_aliases: ClassVar[dict[str, str]] = {}  # those for the kinds that own its workloads
    watched_facts: ClassVar[tuple[type[Fact], ...]]  # Once one of these was seen as it happened, it is being watched.

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None, moment: Moment = LATEST) -> None:
        """`moment` is the one that the question is about. A service also says until when it has watched."""
        self.stream, self.moment = stream, moment
        self.is_behind = watched_until == BEHIND
        self.log = EventLog(db)
        self._db, self.watched_until = db, watched_until
        self._tables = StreamTables(db, stream)
        self._coverage = coverage_of(self._tables)
        self.workloads = WorkloadQueries(self._tables)
        self.spans = SpanQueries(self._tables)
        self.evictions = EvictionQueries(self._tables)
        self.disruptions = DisruptionQueries(self._tables)
        self.sums = SumQueries(self._tables)
        self.gaps = GapQueries(self.log, self._tables, self.workload_kind)
        self.results: dict[Hashable, Any] = {}  # See `once_per_history`.

    @abstractmethod
    def layout(self, time: int = FOREVER) -> Layout: ...

    @abstractmethod
    def edits(self) -> list[Edit]:
        """Each change of what is configured."""

    @property
    def has_queues(self) -> bool:
        """Whether any queue was recorded. A scheduler may count those that are gone."""
        return bool(self.layout().queues)

    def queue_of(self, workload: WorkloadRow) -> str | None:
        return workload.queue

    def routes_to(self, queues: Collection[str]) -> list[str]:
        """What a workload names to get into these queues, each as NAMESPACE/NAME. The namespace `*` stands for any."""
        return [f"*/{queue}" for queue in queues]

    def workloads_of_pod(self, tenancy: Tenancy | None, name_or_uid: str) -> list[WorkloadRow]:
        """For a scheduler whose own rows know its pods."""
        return self.workloads.with_pod(tenancy, name_or_uid)

    def story_of(self, row: WorkloadRow) -> Story:
        pod = self.cluster_objects.identity_of(row.job_uid) if row.job_kind == "Pod" and row.job_uid else None
        return story_of(row, pod if pod and pod.namespace == row.namespace else None)

    def workloads_in(self, story: Story, tenancy: Tenancy | None) -> list[WorkloadRow]:
        """The oldest comes first."""
        candidates = self.workloads.named_after(tenancy or Tenancy(story.namespace), story.name)
        return [row for row in candidates if self.story_of(row) == story]

    def announcements_of(self, uid: str) -> list[Announcement]:
        """What Kubernetes Events said of an object, in source order. A tenant can write those in its namespace."""
        rows = self._tables.select(ANNOUNCEMENTS, "a", "AND victim_uid = :uid", uid=uid)
        events = (event for row in rows for event in self.log.of_object(self.cluster, row.uid)[:1])
        in_order = sorted(events, key=lambda event: event.resource_version)
        return [event.fact for event in in_order if isinstance(event.fact, Announcement)]

    def blind_spots(self) -> list[str]:
        """The codes of the notes on what its own rules lack."""
        return []

    def as_of(self, moment: Moment) -> Self:
        return type(self)(self._db, self.stream, self.watched_until, moment)

    @property
    def cluster(self) -> str:
        """The name that it is recorded under."""
        return self.stream.cluster

    @property
    def scheduler_title(self) -> str:
        return descriptor_of(self.stream.scheduler).title

    @cached_property
    def cluster_objects(self) -> ClusterHistory:
        return ClusterHistory(self._db, self.cluster)

    @cached_property
    def pods(self) -> PodQueries:
        of_cluster = StreamTables(self._db, Stream(self.cluster, CLUSTER_STREAM))
        return PodQueries(Members(self._tables, of_cluster), Records(self.log, of_cluster), self.cluster_objects)

    @property
    def pruned_before(self) -> int:
        return self._coverage.pruned_before

    @cached_property
    def extent(self) -> tuple[int, int] | None:
        """The first and the last recorded time, less what was pruned."""
        first, last, pruned_before = self._coverage
        if first is None or last is None:
            return None
        return min(max(first, pruned_before), last), max(last, self.watched_until or self._last_heartbeat())

    def _last_heartbeat(self) -> int:
        """A recording that has stopped reaches until then. One from the future proves nothing."""
        heartbeat = heartbeats(self._db).get(self.cluster) if self.is_behind else None
        return heartbeat.time if heartbeat and heartbeat.time <= time.time() else 0

    @property
    def now(self) -> int:
        """The last time of which anything is known."""
        return self.extent[1] if self.extent else 0

    @property
    def time(self) -> int:
        """The time of the moment that the question is about."""
        return self.now if self.moment == LATEST else self.moment.time

    @property
    def watched_since(self) -> int | None:
        """None if only lists were recorded."""
        return self.log.watched_since(self.stream, self.watched_facts)

    @cached_property
    def setting_rows(self) -> list[SettingRow]:
        return self._tables.select(SETTINGS, "s", "ORDER BY version, uid, ordinal")

    @cached_property
    def unlisted(self) -> set[str]:
        return self.workloads.unlisted()

    def events_of(self, uid: str) -> list[Event]:
        return standing(self.log.of_object(self.cluster, uid))


def once_per_history(
    work: Callable[[_SomeHistory, _Asked], _Result],
) -> Callable[[_SomeHistory, _Asked], _Result]:
    """For what each job of a report would work out again. A history lasts for one question, and so does the result."""

    @wraps(work)
    def remembering(history: _SomeHistory, asked: _Asked) -> _Result:
        if (work, asked) not in history.results:
            history.results[work, asked] = work(history, asked)
        return history.results[work, asked]

    return remembering
