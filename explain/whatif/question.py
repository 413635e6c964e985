"""Reads a proposal, and puts it to the scheduler that it is for."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import BinaryIO

from ...events.errors import QueuewhyError
from ...events.facts.configuration import SchedulerConfigured
from ...projector.history import History
from ...projector.ingestion import StrPath, open_input
from ...rules.terms import Progress
from ..answers.whatif import WhatIf
from ..explainer import Explainer
from ..files import manifests_in
from ..notes import cluster_notes
from ..periods import Period
from .comparison import compare
from .proposal import Proposal


def whatif(
    explainers: list[Explainer[History]],
    period: Period,
    files: Sequence[StrPath],
    told: SchedulerConfigured | None,
    settings: list[str],
    checkpoint: int | None,
    progress: Progress,
) -> WhatIf:
    manifests = manifests_in(_opened(files)) if files else {}
    meant = {name for name, specs in manifests.items() if any(spec.is_queue for spec in specs)} or set(manifests)
    meant = {told.name} if told else meant
    fitting = [each for each in explainers if not meant or each.history.stream.scheduler in meant]
    if not fitting:
        raise QueuewhyError(f"The change is for {min(meant).capitalize()}, of which nothing was recorded.")
    history = fitting[-1].history
    if (extent := period.within(history.extent)) is None:
        raise QueuewhyError(cluster_notes(history, period)[0].message)
    # What a first list shows of the time before it is too little to go by.
    end = min(extent[1], period.bounds[1] - 1)
    start = max(extent[0], min(end, history.log.watched_since(history.stream, history.workload_facts) or end))
    specs = manifests.get(history.stream.scheduler, [])
    if filed := next((spec for spec in specs if isinstance(spec, SchedulerConfigured)), None):
        specs.remove(filed)
        told = SchedulerConfigured(filed.name, told and told.version, (told and told.options) or filed.options)
    return compare(
        history, start, end, fitting[-1].whatif(start, end, Proposal(specs, told, settings), checkpoint, progress)
    )


def _opened(files: Sequence[StrPath]) -> Iterator[tuple[str, BinaryIO]]:
    for name in (os.fspath(each) for each in files):
        with nullcontext(sys.stdin.buffer) if name == "-" else open_input(name) as stream:
            yield "standard input" if name == "-" else name, stream
