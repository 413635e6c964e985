"""The Python API. The command line and the pages ask their questions through it too."""

import os
from collections.abc import Collection, Generator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from sqlite_utils import Database

from ..events.database import open_for_reading
from ..events.errors import NotFound
from ..events.times import to_datetime
from ..projector.history import History, clusters
from ..projector.ingestion import DEFAULT_CLUSTER, StrPath, read_scheduler, refresh
from . import evictions as listing
from .answers.evictions import Evictions, Stats
from .answers.explanations import AdminExplanation, TenantExplanation, TenantWorkloads, Workloads
from .answers.findings import Audit, Lint
from .answers.queues import State, Usage
from .answers.reports import AdminReport, TenantReport
from .audit import audit
from .evictions import Selection
from .lint import lint
from .lookup import find
from .notes import note
from .periods import Length, Period, When, read_length, read_time
from .queues import state
from .reports.administrator import admin_report
from .reports.tenant import tenant_report
from .usage import usage
from .viewer import Viewer
from .why import Inquiry
from .workloads import workloads

OfOneCluster = TypeVar("OfOneCluster", Usage, State, AdminReport)


class Scope(TypedDict, total=False):
    since: When | None
    until: When | None
    queue: str | None
    cohort: str | None


class Filters(Scope, total=False):
    namespace: str | None
    preempting_queue: str | None
    reason: str | None
    verdict: str | None
    id: str | None


class Records:
    """An open database. Each question sees one consistent moment of it, even while it is being written."""

    def __init__(
        self,
        db: Database,
        cluster: str | None = None,
        checkpoint_interval: Length | None = None,
        *,
        _schedulers: Collection[str] | None = None,
        _now: int | None = None,
    ) -> None:
        """`connect` makes one. The service also says which schedulers may be seen, and until when it has watched."""
        self._db, self._cluster, self._schedulers, self._now = db, cluster, _schedulers, _now
        self.checkpoint = None if checkpoint_interval is None else read_length(checkpoint_interval)

    def tenant(self, namespace: str) -> "Tenant":
        return Tenant(self, namespace)

    def administrator(self) -> "Administrator":
        return Administrator(self)

    @contextmanager
    def _histories(self) -> Generator[list[History]]:
        """The cluster that was recorded last comes last."""
        self._db.conn.execute("BEGIN")
        try:
            names = clusters(self._db)
            if self._cluster is not None and self._cluster not in names and self._now is None:
                raise NotFound(f"No cluster named {self._cluster!r} was recorded.")
            chosen = [self._cluster] if self._cluster is not None else names or [DEFAULT_CLUSTER]
            yield [History(self._db, name, self._now) for name in chosen]
        finally:
            self._db.conn.rollback()


class _Asker:
    def __init__(self, records: Records) -> None:
        self._histories = records._histories  # pyright: ignore[reportPrivateUsage]
        self._checkpoint = records.checkpoint

    def latest(self, seconds: int, until: When | None = None) -> datetime | None:
        """Where the last `seconds` of the recording begin, before `until`. None if it is no longer than that."""
        with self._histories() as histories:
            first, last = Period.read(None, until).within(histories[-1].extent) or (0, 0)
            return to_datetime(last - seconds) if last - seconds > first else None


class Tenant(_Asker):
    """Answers for one namespace. They hold nothing of another."""

    def __init__(self, records: Records, namespace: str) -> None:
        super().__init__(records)
        self._namespace = str(namespace)  # None would mean an administrator.

    def why(self, name: str) -> TenantExplanation:
        with self._histories() as histories:
            history, row = find(histories, name, self._namespace)
            return Inquiry(Viewer(history, self._namespace), row, self._checkpoint).for_tenant()

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> TenantWorkloads:
        with self._histories() as histories:
            fields = workloads(histories, self._namespace, search, limit, offset)
            return TenantWorkloads(namespace=self._namespace, **fields)

    def report(self, *, since: When | None = None, until: When | None = None) -> TenantReport:
        with self._histories() as histories:
            own = [each for each in histories if each.job_names(self._namespace)] or histories
            return tenant_report(own[-1], self._namespace, Period.read(since, until), self._checkpoint)


class Administrator(_Asker):
    """`why`, `evictions` and `stats` cover every cluster. The rest take the one that was recorded last."""

    def why(self, name: str, namespace: str | None = None) -> AdminExplanation:
        with self._histories() as histories:
            history, row = find(histories, name, namespace)
            return Inquiry(Viewer(history, None), row, self._checkpoint).for_admin()

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> Workloads:
        with self._histories() as histories:
            return Workloads(**workloads(histories, None, search, limit, offset))

    def evictions(
        self, *, last: int | None = None, limit: int | None = None, offset: int = 0, **filters: Unpack[Filters]
    ) -> Evictions:
        page = slice(offset, None if limit is None else offset + limit)
        with self._histories() as histories:
            return listing.evictions(histories, _selection(**filters), last, page, self._checkpoint)

    def stats(self, by: str | Sequence[str] = "reason", **filters: Unpack[Filters]) -> Stats:
        with self._histories() as histories:
            return listing.stats(histories, listing.groupings(by), _selection(**filters), self._checkpoint)

    def usage(self, **scope: Unpack[Scope]) -> Usage:
        with self._histories() as histories:
            return _alone(usage(histories[-1], _selection(**scope)), histories)

    def state(self, at: When | None = None) -> State:
        with self._histories() as histories:
            return _alone(state(histories[-1], None if at is None else read_time(at)), histories)

    def audit(self, **scope: Unpack[Scope]) -> Audit:
        with self._histories() as histories:
            return audit(histories[-1], _selection(**scope))

    def report(self, **scope: Unpack[Scope]) -> AdminReport:
        with self._histories() as histories:
            return _alone(admin_report(histories[-1], _selection(**scope), self._checkpoint), histories)

    def lint(self, *, scheduler_config: StrPath | None = None, scheduler_version: str | None = None) -> Lint:
        """The recorded queues, under the recorded scheduler or under another."""
        told = read_scheduler(scheduler_config, scheduler_version)
        with self._histories() as (*_, history):
            return lint(history.settings.at(), told, history.priorities(), history.hint)


@contextmanager
def connect(
    db: StrPath, *, cluster: str | None = None, checkpoint_interval: Length | None = None
) -> Generator[Records]:
    """Opens a database for questions. With a `checkpoint_interval`, no eviction loses more than that much work."""
    path = Path(os.fspath(db))
    refresh(path)
    with closing(open_for_reading(path)) as database:
        yield Records(database, cluster, checkpoint_interval)


def _alone(answer: OfOneCluster, histories: list[History]) -> OfOneCluster:
    others = [each.cluster for each in histories if each.cluster != answer.cluster]
    added = [note("other-clusters", answer.cluster, others)] if others else []
    return answer.model_copy(update={"notes": [*answer.notes, *added]})


def _selection(since: When | None = None, until: When | None = None, **equal: Any) -> Selection:
    return Selection(Period.read(since, until), **equal)
