"""Questions about files, which need no database."""

from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

from ..events.database import open_in_memory
from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.facts.configuration import Configured, SchedulerConfigured
from ..events.sources.files import DUMP_COMMANDS
from ..events.sources.manifests import read_manifests
from ..projector.history import streams as recorded_streams
from ..projector.ingestion import DEFAULT_CLUSTER, record
from ..projector.writing import Writing
from .answers.explanations import Explanation
from .answers.findings import Lint
from .findings import together
from .lookup import WORKLOAD_COMMAND, find, only_workload
from .notes import note
from .periods import Period
from .schedulers import NAMES, explainer_type

Streams = Iterable[tuple[str, BinaryIO]]


def why_from(
    streams: Streams, name: str | None, namespace: str | None, admin: bool, checkpoint: int | None
) -> Explanation:
    with closing(open_in_memory()) as db:
        done = record(Writing(db), streams)
        if done.problems and not any(each.objects for each in done.files):
            raise QueuewhyError("\n".join(done.problems).replace(DUMP_COMMANDS, WORKLOAD_COMMAND))
        found = recorded_streams(db) or [Stream(DEFAULT_CLUSTER, NAMES[0])]
        explainers = {(each := explainer_type(s.scheduler)(db, s)).history: each for s in found}
        history, row = find([*explainers], name, namespace) if name else only_workload([*explainers][-1], namespace)
        answer = explainers[history].why(row, None if admin else row.namespace, checkpoint, Period())
        return (
            answer.model_copy(update={"notes": [*answer.notes, note("unreadable-input")]}) if done.problems else answer
        )


def manifests_in(streams: Streams) -> dict[str, list[Configured]]:
    """By scheduler. A later manifest replaces an earlier one of the same name, as applying them would."""
    specs: dict[str, dict[tuple[str, str, str], Configured]] = {}
    for name, stream in streams:
        for scheduler, spec in read_manifests(stream, name):
            specs.setdefault(scheduler, {})[spec.identity] = spec
    if not specs:
        raise QueuewhyError("The input holds no ClusterQueue, Cohort, Queue or other manifest of a scheduler.")
    return {scheduler: list(found.values()) for scheduler, found in specs.items()}


def lint_from(streams: Streams, told: SchedulerConfigured | None) -> Lint:
    specs = manifests_in(streams)
    # A PriorityClass bears on every scheduler, so it does not show which is meant.
    meant = [name for name, found in specs.items() if any(spec.is_queue for spec in found)] or [*specs][:1]
    return together(
        [
            explainer_type(name).lint_manifests(specs[name], told if told and told.name == name else None)
            for name in meant
        ]
    )
