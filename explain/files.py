"""Questions about files, which need no database."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

from ..events.database import open_in_memory
from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.facts.configuration import Configured, SchedulerConfigured
from ..events.sources.files import DUMP_COMMANDS
from ..events.sources.manifests import read_manifests
from ..projector.history import streams
from ..projector.ingestion import DEFAULT_CLUSTER, record
from ..projector.writing import Writing
from .answers.explanations import Explanation
from .answers.findings import Lint
from .findings import joined_lints, override_for
from .lookup import WORKLOAD_COMMAND, find, only_workload
from .notes import note, with_notes
from .periods import Period
from .schedulers import NAMES, explainer_type
from .viewer import AdminViewer, TenantViewer

OpenFiles = Iterable[tuple[str, BinaryIO]]  # each with its name


def why_from(
    files: OpenFiles, name: str | None, namespace: str | None, admin: bool, checkpoint: int | None
) -> Explanation:
    with closing(open_in_memory()) as db:
        ingested = record(Writing(db), files)
        if ingested.problems and not any(file.objects for file in ingested.files):
            raise QueuewhyError("\n".join(ingested.problems).replace(DUMP_COMMANDS, WORKLOAD_COMMAND))
        recorded = streams(db) or [Stream(DEFAULT_CLUSTER, NAMES[0])]
        explainers = [explainer_type(stream.scheduler)(db, stream) for stream in recorded]
        histories = [explainer.history for explainer in explainers]
        history, row = find(histories, name, namespace) if name else only_workload(histories[-1], namespace)
        viewer = AdminViewer(history) if admin else TenantViewer(history, row.namespace)
        answer = explainers[histories.index(history)].why(viewer, row, checkpoint, Period())
        return with_notes(answer, [note("unreadable-input")] if ingested.problems else [])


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


def lint_from(files: OpenFiles, override: SchedulerConfigured | None) -> Lint:
    manifests = manifests_in(files)
    schedulers = schedulers_with_queues(manifests) or [next(iter(manifests))]
    lints = [explainer_type(name).lint_manifests(manifests[name], override_for(name, override)) for name in schedulers]
    return joined_lints(lints)
