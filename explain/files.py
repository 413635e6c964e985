"""Questions about files, which need no database."""

from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

from ..events.database import open_in_memory
from ..events.errors import QueuewhyError
from ..events.queue_facts import Configured, SchedulerConfigured
from ..events.sources.files import DUMP_COMMAND
from ..events.sources.kueue.manifests import read_manifests
from ..projector.history import History, clusters
from ..projector.ingestion import DEFAULT_CLUSTER, record
from ..rules.kueue.setup import Setup
from .answers.explanations import AdminExplanation, TenantExplanation
from .answers.findings import Lint
from .lint import lint
from .lookup import WORKLOAD_COMMAND, find, only_workload
from .notes import note
from .viewer import Viewer
from .why import Inquiry

Streams = Iterable[tuple[str, BinaryIO]]


def why_from(
    streams: Streams, name: str | None, namespace: str | None, admin: bool, checkpoint: int | None
) -> TenantExplanation | AdminExplanation:
    with closing(open_in_memory()) as db:
        done = record(db, streams)
        if done.problems and not any(each.objects for each in done.files):
            raise QueuewhyError("\n".join(done.problems).replace(DUMP_COMMAND, WORKLOAD_COMMAND))
        histories = [History(db, cluster) for cluster in clusters(db) or [DEFAULT_CLUSTER]]
        history, row = find(histories, name, namespace) if name else only_workload(histories[-1], namespace)
        inquiry = Inquiry(Viewer(history, None if admin else row.namespace), row, checkpoint)
        answer = inquiry.for_admin() if admin else inquiry.for_tenant()
        return (
            answer.model_copy(update={"notes": [*answer.notes, note("unreadable-input")]}) if done.problems else answer
        )


def lint_from(streams: Streams, told: SchedulerConfigured | None) -> Lint:
    """A later manifest replaces an earlier one of the same name, as applying them would."""
    specs: dict[tuple[str, str, str], Configured] = {}
    for name, stream in streams:
        found = list(read_manifests(stream, name))
        specs |= {(spec.type, getattr(spec, "namespace", ""), spec.name): spec for spec in found}
    if not specs:
        raise QueuewhyError("The input holds no ClusterQueue, Cohort, ResourceFlavor or other Kueue manifest.")
    return lint(Setup(specs.values()), told)
