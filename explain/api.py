"""The Python API. The command line and the pages ask their questions through it too."""

import os
import time
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypedDict, Unpack

from sqlite_utils import Database

from ..events.database import open_for_reading
from ..events.errors import NotFound
from ..events.event import Stream
from ..events.heartbeat import heartbeats
from ..events.schedulers import SCHEDULERS
from ..events.times import to_datetime
from ..projector.history import BEHIND, History
from ..projector.ingestion import DEFAULT_CLUSTER, StrPath, read_scheduler
from ..projector.opening import ready_database
from ..projector.queries.streams import recorded_streams
from ..projector.tenancy import Tenancy
from ..rules.terms import Progress
from .answers.base import Note
from .answers.evictions import Evictions, Stats
from .answers.explanations import AdminExplanation, TenantExplanation, TenantWorkloads, Workloads
from .answers.findings import Audit, Lint
from .answers.queues import State, Usage
from .answers.reports import AdminReport, TenantOverview, TenantReport
from .answers.showback import Showback
from .directory import Directory, directory
from .evictions import groupings, list_evictions, stats
from .explainer import Explainer
from .findings import joined_lints, override_for
from .latest_jobs import LatestJobs, latest_jobs
from .notes import note, unseen_notes, with_notes
from .past import explain_at
from .periods import Length, Period, When, read_length, read_time
from .prices import Prices
from .schedulers import explainer_type
from .selection import Selection
from .showback import USUAL, showback
from .state import state
from .subjects import Subject
from .unknown_names import filter_notes
from .viewer import AdminViewer, TenantViewer, searching, tenant_viewer
from .workloads import Source, workload_page

if TYPE_CHECKING:
    from .answers.backtests import Backtest
    from .answers.previews import Preview
    from .answers.whatif import WhatIf

Explainers = list[Explainer[History]]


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
        prices: Prices | None = None,
        _schedulers: Collection[str] | None = None,
        _now: int | None = None,
        _unseen: Sequence[str] = (),
        _has_had_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """`connect` makes one.

        The service also says which schedulers may be seen, until when it has watched, and which kinds it may not watch.
        Once a request `_has_had_enough` time, a tenant's report or overview explains no more jobs.
        """
        self._db = db
        self._cluster = cluster
        self._schedulers = _schedulers
        self._now = _now
        self._notes = unseen_notes(_unseen)
        self._has_had_enough = _has_had_enough
        self.prices = prices or {}
        self.checkpoint = None if checkpoint_interval is None else read_length(checkpoint_interval)

    def tenant(self, namespace: str) -> "Tenant":
        return Tenant(self, namespace)

    def administrator(self) -> "Administrator":
        return Administrator(self)

    @contextmanager
    def _explainers(self) -> Generator[Explainers]:
        """Gives one for each scheduler and cluster, within one transaction. The one recorded last comes last."""
        self._db.conn.execute("BEGIN")
        try:
            yield [
                explainer_type(stream.scheduler)(self._db, stream, self._watched_until(stream.cluster))
                for stream in self._streams()
            ]
        finally:
            self._db.conn.rollback()

    def _watched_until(self, cluster: str) -> int | None:
        """Whoever is not the recorder goes by its heartbeat. A cluster that was only ingested has none."""
        heartbeat = heartbeats(self._db).get(cluster)
        if heartbeat is None or self._now is not None:
            return self._now
        return heartbeat.time if heartbeat.is_fresh(time.time()) else BEHIND

    def _streams(self) -> list[Stream]:
        recorded = [stream for stream in recorded_streams(self._db) if self._cluster in (None, stream.cluster)]
        if self._cluster is not None and not recorded and self._now is None:
            raise NotFound(f"No cluster named {self._cluster!r} was recorded.")
        schedulers = [name for name in SCHEDULERS if self._schedulers is None or name in self._schedulers]
        visible = [stream for stream in recorded if stream.scheduler in schedulers]
        # With nothing recorded there is still one stream, so that an answer can say so.
        return visible or [Stream(self._cluster or DEFAULT_CLUSTER, schedulers[0])]


class _Asker:
    """What a tenant and an administrator have in common."""

    def __init__(self, records: Records) -> None:
        self._explainers = records._explainers  # pyright: ignore[reportPrivateUsage]
        self._db = records._db  # pyright: ignore[reportPrivateUsage]
        self._notes = records._notes  # pyright: ignore[reportPrivateUsage]
        self._checkpoint, self._prices = records.checkpoint, records.prices

    def latest(self, seconds: int, until: When | None = None) -> datetime | None:
        """Where the last `seconds` of the recording begin, before `until`. None if it is no longer than that."""
        with self._explainers() as explainers:
            first, last = Period.read(None, until).within(explainers[-1].history.extent) or (0, 0)
            return to_datetime(last - seconds) if last - seconds > first else None


class Tenant(_Asker):
    """Answers for one namespace. They hold nothing of another, nor of an earlier one that had its name."""

    def __init__(self, records: Records, namespace: str, *, _live: Tenancy | None = None) -> None:
        """The service also says which namespace has that name now, since the log may not know."""
        super().__init__(records)
        self._namespace, self._live = str(namespace), _live
        self._has_had_enough = records._has_had_enough  # pyright: ignore[reportPrivateUsage]

    def why(self, name: str, *, at: When | None = None) -> TenantExplanation:
        """With `at`, gives the answer as it would have been then, from nothing later."""

        def explain(subject: Subject, viewer: TenantViewer[History]) -> TenantExplanation:
            return subject.for_tenant(viewer, self._checkpoint)

        with self._explainers() as explainers:
            viewers = list(map(self._viewer, explainers))
            return with_notes(explain_at(self._db, _time(at), explainers, viewers, name, explain), self._notes)

    def preview(self, manifest: StrPath | BinaryIO, *, _title: str = "The manifest") -> "Preview":
        """What would become of a job if it were submitted now. The file, or the open stream, is YAML or JSON."""
        from .previews import previewer, read_job

        job = read_job(manifest, _title)
        with self._explainers() as explainers:
            explainer = previewer(explainers, job, self._namespace)
            answer = explainer.preview(self._viewer(explainer), job)
            elsewhere = [other for other in explainers if other is explainer or self._has_jobs(other)]
            added = self._notes + _left_out(elsewhere, [explainer])
            return answer.model_copy(update={"notes": answer.notes + added})

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> TenantWorkloads:
        with self._explainers() as explainers:
            sources = [Source(self._viewer(explainer), explainer.covered) for explainer in explainers]
            return TenantWorkloads(namespace=self._namespace, **workload_page(sources, search, limit, offset))

    def overview(self) -> TenantOverview:
        """The jobs that wait or were stopped lately, and what the namespace's queues have left."""
        from .reports.overview import overview

        with self._explainers() as explainers:
            sources = [(explainer, self._viewer(explainer)) for explainer in explainers]
            return with_notes(overview(self._namespace, sources, self._checkpoint, self._has_had_enough), self._notes)

    def report(self, *, since: When | None = None, until: When | None = None) -> TenantReport:
        from .reports.tenant import tenant_report

        with self._explainers() as explainers:
            with_jobs = [explainer for explainer in explainers if self._has_jobs(explainer)]
            explainer = (with_jobs or explainers)[-1]
            viewer, period = self._viewer(explainer), Period.read(since, until)
            report = tenant_report(explainer, viewer, period, self._checkpoint, self._has_had_enough)
            return with_notes(report, self._notes + _left_out(with_jobs or explainers, [explainer]))

    def _viewer(self, explainer: Explainer[History]) -> TenantViewer[History]:
        return tenant_viewer(explainer.history, self._namespace, self._live)

    def _has_jobs(self, explainer: Explainer[History]) -> bool:
        return explainer.history.workloads.has_any(self._viewer(explainer).tenancy)


class Administrator(_Asker):
    """`why`, `evictions`, `stats` and `showback` cover every cluster. The rest take the one that was recorded last."""

    def why(self, name: str, namespace: str | None = None, *, at: When | None = None) -> AdminExplanation:
        def explain(subject: Subject, _: object) -> AdminExplanation:
            return subject.for_administrator(self._checkpoint)

        with self._explainers() as explainers:
            viewers = [searching(explainer.history, namespace) for explainer in explainers]
            return with_notes(explain_at(self._db, _time(at), explainers, viewers, name, explain), self._notes)

    def workloads(self, *, search: str | None = None, limit: int = 100, offset: int = 0) -> Workloads:
        with self._explainers() as explainers:
            sources = [Source(AdminViewer(explainer.history), explainer.covered) for explainer in explainers]
            return Workloads(**workload_page(sources, search, limit, offset))

    def directory(self) -> Directory:
        with self._explainers() as explainers:
            return directory(_histories(explainers))

    def evictions(
        self, *, last: int | None = None, limit: int | None = None, offset: int = 0, **filters: Unpack[Filters]
    ) -> Evictions:
        page = slice(offset, None if limit is None else offset + limit)
        with self._explainers() as explainers:
            return list_evictions(_histories(explainers), _selection(**filters), last, page, self._checkpoint)

    def stats(self, by: str | Sequence[str] = "reason", **filters: Unpack[Filters]) -> Stats:
        with self._explainers() as explainers:
            counted = stats(_histories(explainers), groupings(by), _selection(**filters), self._checkpoint)
            return with_notes(counted, self._notes)

    def showback(
        self, by: str | Sequence[str] = USUAL, *, namespace: str | None = None, **scope: Unpack[Scope]
    ) -> Showback:
        """Use and loss, always for each flavor. A grouping is `namespace`, `queue`, `cluster` or `label:KEY`."""
        selection = _selection(namespace=namespace, **scope)
        with self._explainers() as explainers:
            charged = showback(_histories(explainers), groupings(by), selection, self._checkpoint, self._prices)
            return with_notes(charged, self._notes)

    def usage(self, **scope: Unpack[Scope]) -> Usage:
        from .usage import usage

        with self._explainers() as explainers:
            covered = _of_last_cluster(explainers)
            return with_notes(usage(_histories(covered), _selection(**scope)), _left_out(explainers, covered))

    def state(self, at: When | None = None) -> State:
        with self._explainers() as explainers:
            covered = _of_last_cluster(explainers)
            return with_notes(state(covered, _time(at)), _left_out(explainers, covered))

    def audit(self, *, fixes: bool = False, progress: Progress = lambda _: None, **scope: Unpack[Scope]) -> Audit:
        """With `fixes`, changes are tried against the findings in a replay, which can take minutes."""
        from .audit import audit

        with self._explainers() as explainers:
            covered = _of_last_cluster(explainers)
            selection = _selection(**scope)
            answer = audit(covered, selection)
            if fixes:
                answer = self._with_fixes(answer, covered, selection, progress)
            return with_notes(answer, filter_notes(_histories(covered), selection) + _left_out(explainers, covered))

    def report(
        self, *, fixes: bool = False, progress: Progress = lambda _: None, **scope: Unpack[Scope]
    ) -> AdminReport:
        """Reports on the scheduler that was recorded last. `fixes` is as for `audit`."""
        from .reports.administrator import admin_report

        with self._explainers() as explainers:
            explainer = explainers[-1]
            report = admin_report(explainer, _selection(**scope), self._checkpoint, self._prices)
            if fixes:
                with_fixes = self._with_fixes(report.audit, [explainer], _selection(**scope), progress)
                report = report.model_copy(update={"audit": with_fixes})
            return with_notes(report, self._notes + _left_out(explainers, [explainer]))

    def _with_fixes(self, answer: Audit, covered: Explainers, selection: Selection, progress: Progress) -> Audit:
        from .fixes import with_fixes

        return with_fixes(answer, covered, selection.period, self._checkpoint, progress)

    def lint(
        self,
        *,
        scheduler_config: StrPath | None = None,
        scheduler_version: str | None = None,
        feature_gates: str | None = None,
    ) -> Lint:
        """Checks the recorded queues, under the recorded scheduler or another release or configuration of it."""
        given = read_scheduler(scheduler_config, scheduler_version, feature_gates)
        with self._explainers() as explainers:
            covered = _of_last_cluster(explainers)
            override = given.choose([explainer.scheduler for explainer in covered]) if given else None
            return joined_lints([explainer.lint(override_for(explainer.scheduler, override)) for explainer in covered])

    def backtest(
        self, *, samples: int = 100, progress: Progress = lambda _: None, **scope: Unpack[Scope]
    ) -> "Backtest":
        """Scores start-time forecasts on the past of the scheduler that was recorded last."""
        from .backtest import backtest

        with self._explainers() as explainers:
            explainer, selection = explainers[-1], _selection(**scope)
            notes = filter_notes([explainer.history], selection) + _left_out(explainers, [explainer])
            return backtest(explainer, selection, samples, notes, progress)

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
        feature_gates: str | None = None,
    ) -> "WhatIf":
        """A manifest of `-` is standard input. `settings` are as for `--set`."""
        from .whatif.question import whatif

        given = read_scheduler(scheduler_config, scheduler_version, feature_gates)
        with self._explainers() as explainers:
            period = Period.read(since, until)
            in_cluster = _of_last_cluster(explainers)
            override = given.choose([explainer.scheduler for explainer in in_cluster]) if given else None
            answer = whatif(in_cluster, period, manifests, override, list(settings), self._checkpoint, progress)
            covered = [explainer for explainer in in_cluster if explainer.scheduler == answer.scheduler]
            return with_notes(answer, _left_out(explainers, covered))


@contextmanager
def connect(
    db: StrPath,
    *,
    cluster: str | None = None,
    scheduler: str | None = None,
    checkpoint_interval: Length | None = None,
    log: str | None = None,
    prices: Prices | None = None,
) -> Generator[Records]:
    """Opens a database for questions. With a `checkpoint_interval`, no eviction loses more than that much work.

    With the address of a shared `log`, the database is its local copy, and is first brought up to date.
    `prices` are for showback, by `FLAVOR:RESOURCE` or `RESOURCE`, for an hour of one core, GiB or piece.
    """
    if scheduler not in (None, *SCHEDULERS):
        raise NotFound(f"queuewhy knows no scheduler named {scheduler!r}.")
    with ready_database(Path(os.fspath(db)), log) as path, closing(open_for_reading(path)) as database:
        yield Records(
            database, cluster, checkpoint_interval, prices=prices, _schedulers=[scheduler] if scheduler else None
        )


def _time(when: When | None) -> int | None:
    return None if when is None else read_time(when)


def _histories(explainers: Explainers) -> list[History]:
    return [explainer.history for explainer in explainers]


def _of_last_cluster(explainers: Explainers) -> Explainers:
    cluster = explainers[-1].history.cluster
    return [explainer for explainer in explainers if explainer.history.cluster == cluster]


def _left_out(explainers: Explainers, covered: Explainers) -> list[Note]:
    """Names the clusters and schedulers that were recorded too, and that an answer about one cluster leaves out."""
    cluster = covered[-1].history.cluster
    left_out = [explainer.history.stream for explainer in explainers if explainer not in covered]
    notes: list[Note] = []
    if clusters := list(dict.fromkeys(stream.cluster for stream in left_out if stream.cluster != cluster)):
        notes.append(note("other-clusters", cluster, clusters))
    if schedulers := [stream.scheduler for stream in left_out if stream.cluster == cluster]:
        notes.append(note("other-schedulers", schedulers))
    return notes


def latest_jobs_of(asker: Tenant | Administrator, most: int, name: str | None) -> LatestJobs:
    """For the aggregated API's lists. As a method, it would be public API."""
    with asker._explainers() as explainers:  # pyright: ignore[reportPrivateUsage]
        if isinstance(asker, Tenant):
            return latest_jobs(list(map(asker._viewer, explainers)), most, name)  # pyright: ignore[reportPrivateUsage]
        return latest_jobs([AdminViewer(explainer.history) for explainer in explainers], most, name)


def _selection(
    since: When | None = None,
    until: When | None = None,
    namespace: str | None = None,
    queue: str | None = None,
    preempting_queue: str | None = None,
    cohort: str | None = None,
    reason: str | None = None,
    verdict: str | None = None,
    id: str | None = None,
) -> Selection:
    return Selection(Period.read(since, until), namespace, queue, preempting_queue, cohort, reason, verdict, id)
