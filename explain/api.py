"""The Python API. The command line and the pages ask their questions through it too."""

import os
from collections.abc import Collection, Generator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from sqlite_utils import Database

from ..events.database import open_for_reading
from ..events.errors import NotFound
from ..events.event import Stream
from ..events.times import to_datetime
from ..projector.history import History, streams
from ..projector.ingestion import DEFAULT_CLUSTER, StrPath, read_scheduler
from ..projector.opening import ready_database
from ..rules.terms import Progress
from . import evictions as listing
from .answers.evictions import Evictions, Stats
from .answers.explanations import Explanation, TenantWorkloads, Workloads
from .answers.findings import Audit, Lint
from .answers.queues import State, Usage
from .answers.reports import AdminReport, TenantReport
from .audit import audit
from .evictions import Selection
from .explainer import Explainer
from .findings import together
from .lookup import clusters_with, find
from .notes import note
from .periods import Length, Period, When, read_length, read_time
from .reports.administrator import admin_report
from .reports.tenant import tenant_report
from .schedulers import NAMES, explainer_type
from .state import state
from .usage import usage
from .workloads import workloads

if TYPE_CHECKING:
    from .answers.whatif import WhatIf

Explainers = list[Explainer[History]]
OfOneCluster = TypeVar("OfOneCluster", Usage, State, Audit, AdminReport, TenantReport, "WhatIf")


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
    def _explainers(self) -> Generator[Explainers]:
        """The one that was recorded last comes last. With nothing recorded there is still one, to say so."""
        self._db.conn.execute("BEGIN")
        try:
            found = [each for each in streams(self._db) if self._cluster in (None, each.cluster)]
            if self._cluster is not None and not found and self._now is None:
                raise NotFound(f"No cluster named {self._cluster!r} was recorded.")
            names = [name for name in NAMES if self._schedulers is None or name in self._schedulers]
            found = [each for each in found if each.scheduler in names]
            chosen = found or [Stream(self._cluster or DEFAULT_CLUSTER, names[0])]
            yield [explainer_type(each.scheduler)(self._db, each, self._now) for each in chosen]
        finally:
            self._db.conn.rollback()


class _Asker:
    def __init__(self, records: Records, namespace: str | None) -> None:
        self._explainers = records._explainers  # pyright: ignore[reportPrivateUsage]
        self._checkpoint, self._namespace = records.checkpoint, namespace

    def latest(self, seconds: int, until: When | None = None) -> datetime | None:
        """Where the last `seconds` of the recording begin, before `until`. None if it is no longer than that."""
        with self._explainers() as found:
            first, last = Period.read(None, until).within(found[-1].history.extent) or (0, 0)
            return to_datetime(last - seconds) if last - seconds > first else None

    def _why(self, name: str, namespace: str | None) -> Explanation:
        with self._explainers() as found:
            history, row = find(_histories(found), name, namespace)
            explainer = next(each for each in found if each.history is history)
            # The last eviction is the one that is told in full, so one that is asked for by its id has to be.
            asked = history.evictions("uid = ? AND id = ?", row.uid, name)
            period = Period(until=asked[0].time + 1 if asked else None)
            answer = explainer.why(row, self._namespace, self._checkpoint, period)
            others = [each for each in _histories(found) if each.cluster != history.cluster]
            if namesakes := sorted(clusters_with(others, name, namespace)):
                said = note("name-in-other-clusters", history.cluster, namesakes)
                return answer.model_copy(update={"notes": [*answer.notes, said]})
            return answer


class Tenant(_Asker):
    """Answers for one namespace. They hold nothing of another."""

    def __init__(self, records: Records, namespace: str) -> None:
        self._own = str(namespace)  # None would mean an administrator.
        super().__init__(records, self._own)

    def why(self, name: str) -> Explanation:
        return self._why(name, self._own)

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> TenantWorkloads:
        with self._explainers() as found:
            return TenantWorkloads(
                namespace=self._own, **workloads(_histories(found), self._own, search, limit, offset)
            )

    def report(self, *, since: When | None = None, until: When | None = None) -> TenantReport:
        with self._explainers() as found:
            own = [each for each in found if each.history.job_names(self._own)] or found
            return _alone(tenant_report(own[-1], self._own, Period.read(since, until), self._checkpoint), own, own[-1:])


class Administrator(_Asker):
    """`why`, `evictions` and `stats` cover every cluster. The rest take the one that was recorded last."""

    def __init__(self, records: Records) -> None:
        super().__init__(records, None)

    def why(self, name: str, namespace: str | None = None) -> Explanation:
        return self._why(name, namespace)

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> Workloads:
        with self._explainers() as found:
            return Workloads(**workloads(_histories(found), None, search, limit, offset))

    def evictions(
        self, *, last: int | None = None, limit: int | None = None, offset: int = 0, **filters: Unpack[Filters]
    ) -> Evictions:
        page = slice(offset, None if limit is None else offset + limit)
        with self._explainers() as found:
            return listing.evictions(_histories(found), _selection(**filters), last, page, self._checkpoint)

    def stats(self, by: str | Sequence[str] = "reason", **filters: Unpack[Filters]) -> Stats:
        with self._explainers() as found:
            return listing.stats(_histories(found), listing.groupings(by), _selection(**filters), self._checkpoint)

    def usage(self, **scope: Unpack[Scope]) -> Usage:
        with self._explainers() as found:
            return _alone(usage(_histories(own := _last_cluster(found)), _selection(**scope)), found, own)

    def state(self, at: When | None = None) -> State:
        with self._explainers() as found:
            return _alone(state(own := _last_cluster(found), None if at is None else read_time(at)), found, own)

    def audit(self, **scope: Unpack[Scope]) -> Audit:
        with self._explainers() as found:
            return _alone(audit(own := _last_cluster(found), _selection(**scope)), found, own)

    def report(self, **scope: Unpack[Scope]) -> AdminReport:
        """Of the scheduler that was recorded last."""
        with self._explainers() as found:
            return _alone(admin_report(found[-1], _selection(**scope), self._checkpoint), found, found[-1:])

    def lint(self, *, scheduler_config: StrPath | None = None, scheduler_version: str | None = None) -> Lint:
        """The recorded queues, under the recorded scheduler or under another release or configuration of it."""
        told = read_scheduler(scheduler_config, scheduler_version)
        with self._explainers() as found:
            own = ((each, each.history.stream.scheduler) for each in _last_cluster(found))
            return together([each.lint(told if told and told.name == name else None) for each, name in own])

    def whatif(
        self,
        *,
        manifests: Sequence[StrPath] = (),
        settings: Sequence[str] = (),
        scheduler_config: StrPath | None = None,
        scheduler_version: str | None = None,
        since: When | None = None,
        until: When | None = None,
        progress: Progress = lambda _: None,
    ) -> "WhatIf":
        """A manifest of `-` is standard input. `settings` are as for `--set`."""
        from .whatif.question import whatif

        told = read_scheduler(scheduler_config, scheduler_version)
        with self._explainers() as found:
            period, own = Period.read(since, until), _last_cluster(found)
            answer = whatif(own, period, manifests, told, list(settings), self._checkpoint, progress)
            return _alone(answer, found, [each for each in own if each.history.stream.scheduler == answer.scheduler])


@contextmanager
def connect(
    db: StrPath,
    *,
    cluster: str | None = None,
    scheduler: str | None = None,
    checkpoint_interval: Length | None = None,
    log: str | None = None,
) -> Generator[Records]:
    """Opens a database for questions. With a `checkpoint_interval`, no eviction loses more than that much work.

    With the address of a shared `log`, the database is its local copy, and is first brought up to date.
    """
    if scheduler not in (None, *NAMES):
        raise NotFound(f"queuewhy knows no scheduler named {scheduler!r}.")
    with ready_database(Path(os.fspath(db)), log) as path, closing(open_for_reading(path)) as database:
        yield Records(database, cluster, checkpoint_interval, _schedulers=[scheduler] if scheduler else None)


def _histories(explainers: Explainers) -> list[History]:
    return [each.history for each in explainers]


def _last_cluster(explainers: Explainers) -> Explainers:
    return [each for each in explainers if each.history.cluster == explainers[-1].history.cluster]


def _alone(answer: OfOneCluster, found: Explainers, covered: Explainers) -> OfOneCluster:
    """Says what an answer leaves out."""
    left = [each.history.stream for each in found if each not in covered]
    clusters = list(dict.fromkeys(each.cluster for each in left if each.cluster != answer.cluster))
    schedulers = [each.scheduler for each in left if each.cluster == answer.cluster]
    added = [note("other-clusters", answer.cluster, clusters)] if clusters else []
    added += [note("other-schedulers", schedulers)] if schedulers else []
    return answer.model_copy(update={"notes": [*answer.notes, *added]})


def _selection(since: When | None = None, until: When | None = None, **equal: Any) -> Selection:
    return Selection(Period.read(since, until), **equal)
