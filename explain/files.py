"""Questions about files, which need no database."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, contextmanager

from sqlite_utils import Database

from ..events.database import open_in_memory
from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.facts.configuration import Configured
from ..events.schedulers import SCHEDULERS
from ..events.sources.configuration import GivenScheduler
from ..events.sources.files import dump_commands
from ..events.sources.manifests import read_manifests
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.ingestion import DEFAULT_CLUSTER, Input, record
from ..projector.queries.streams import recorded_streams
from ..projector.writing import Writing
from .answers.base import Note
from .answers.explanations import Explanation
from .answers.findings import Lint
from .answers.reports import TenantOverview
from .explainer import Explainer
from .findings import joined_lints, override_for
from .lookup import WORKLOAD_COMMAND
from .notes import note, unseen_notes, with_notes
from .past import explain_at
from .reports.overview import overview
from .schedulers import explainer_type
from .subjects import Subject, look_up
from .viewer import TenantViewer, Viewer, searching, tenant_viewer

OpenFiles = Iterable[Input]


def why_from(
    files: OpenFiles,
    name: str | None,
    namespace: str | None,
    admin: bool,
    checkpoint: int | None,
    now: int | None = None,
    unseen: Sequence[str] = (),
    at: int | None = None,
) -> Explanation:
    """`now` is given for objects that have just been read from the cluster, and so show the present.

    `unseen` are the kinds that could not be read there.
    """

    def explain(subject: Subject, viewer: Viewer[History]) -> Explanation:
        is_tenant = isinstance(viewer, TenantViewer)
        return subject.for_tenant(viewer, checkpoint) if is_tenant else subject.for_administrator(checkpoint)

    with _recorded(files, now) as (db, explainers, notes):
        viewers = _viewers(explainers, name or None, namespace, admin)
        answer = explain_at(db, at, explainers, viewers, name or None, explain)
        if now is not None:
            present = max(to_datetime(now), answer.as_of or to_datetime(now))
            answer = type(answer).model_validate(dict(answer, as_of=present, is_live=True))
        return with_notes(answer, unseen_notes(unseen) + notes)


def overview_from(files: OpenFiles, namespace: str, now: int, unseen: Sequence[str]) -> TenantOverview:
    """For objects that have just been read from the cluster."""
    with _recorded(files, now) as (_, explainers, notes):
        sources = [(explainer, tenant_viewer(explainer.history, namespace)) for explainer in explainers]
        answer = overview(namespace, sources, None)
        # That a list shows no history is said with each job, where it matters.
        return answer.model_copy(update={"is_live": True, "notes": unseen_notes(unseen) + notes})


@contextmanager
def _recorded(files: OpenFiles, now: int | None) -> Generator[tuple[Database, list[Explainer[History]], list[Note]]]:
    with closing(open_in_memory()) as db:
        ingested = record(Writing(db), files)
        if ingested.problems and not any(file.objects for file in ingested.files):
            raise QueuewhyError("\n".join(ingested.problems).replace(dump_commands(), WORKLOAD_COMMAND))
        recorded = recorded_streams(db) or [Stream(DEFAULT_CLUSTER, next(iter(SCHEDULERS)))]
        explainers = [explainer_type(stream.scheduler)(db, stream, now) for stream in recorded]
        yield db, explainers, [note("unreadable-input")] if ingested.problems else []


def _viewers(
    explainers: list[Explainer[History]], name: str | None, namespace: str | None, admin: bool
) -> list[Viewer[History]]:
    """A tenant who names no namespace is that of the job."""
    histories = [explainer.history for explainer in explainers]
    everywhere = [searching(history, namespace) for history in histories]
    if admin:
        return everywhere
    namespace = look_up(explainers, everywhere, name).namespace if namespace is None else namespace
    return [tenant_viewer(history, namespace) for history in histories]


def manifests_in(files: OpenFiles) -> dict[str, list[Configured]]:
    """Gives each scheduler's. A later manifest replaces an earlier one of the same name, as applying them would."""
    by_scheduler: defaultdict[str, dict[tuple[str, str, str], Configured]] = defaultdict(dict)
    for name, file in files:
        for scheduler, spec in read_manifests(file, name):
            by_scheduler[scheduler][spec.identity] = spec
    if not by_scheduler:
        raise QueuewhyError("The input holds no ClusterQueue, Cohort, Queue or other manifest of a scheduler.")
    return {scheduler: list(specs.values()) for scheduler, specs in by_scheduler.items()}


def schedulers_with_queues(manifests: dict[str, list[Configured]]) -> list[str]:
    """Only a queue shows which scheduler is meant, since a PriorityClass bears on all of them."""
    return [scheduler for scheduler, specs in manifests.items() if any(spec.is_queue for spec in specs)]


def lint_from(files: OpenFiles, given: GivenScheduler | None) -> Lint:
    manifests = manifests_in(files)
    schedulers = schedulers_with_queues(manifests) or [next(iter(manifests))]
    override = given.choose(schedulers) if given else None
    lints = [explainer_type(name).lint_manifests(manifests[name], override_for(name, override)) for name in schedulers]
    return joined_lints(lints)
