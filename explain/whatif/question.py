"""Reads a proposal, and puts it to the scheduler that it is for."""

import os
import sys
from collections.abc import Iterator, Sequence

from ...events.errors import QueuewhyError
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...events.schedulers import descriptor_of
from ...projector.history import History
from ...projector.ingestion import Input, StrPath, opened
from ...rules.terms import Progress
from ..answers.whatif import WhatIf
from ..explainer import Explainer
from ..files import manifests_in, schedulers_with_queues
from ..notes import cluster_notes
from ..periods import Period
from .comparison import compare
from .proposal import Proposal


def whatif(
    explainers: list[Explainer[History]],
    period: Period,
    files: Sequence[StrPath],
    override: SchedulerConfigured | None,
    settings: list[str],
    checkpoint: int | None,
    progress: Progress,
) -> WhatIf:
    manifests = manifests_in(_opened(files)) if files else {}
    meant = [override.name] if override else schedulers_with_queues(manifests) or list(manifests)
    candidates = [explainer for explainer in explainers if not meant or explainer.scheduler in meant]
    if not candidates:
        raise QueuewhyError(f"The change is for {descriptor_of(min(meant)).title}, of which nothing was recorded.")
    explainer = ([one for one in candidates if _has_a_named_queue(one.history, settings)] or candidates)[-1]
    start, end = watched_part(explainer.history, period)
    proposal = _proposal(manifests.get(explainer.scheduler, []), override, settings)
    return compare(explainer.history, start, end, explainer.whatif(start, end, proposal, checkpoint, progress))


def _has_a_named_queue(history: History, settings: list[str]) -> bool:
    return any(setting.startswith(f"{queue}.") for setting in settings for queue in history.layout().queues)


def watched_part(history: History, period: Period) -> tuple[int, int]:
    """Gives the first and the last second of the period that can be tried again."""
    recorded = period.within(history.extent)
    if recorded is None:
        raise QueuewhyError(cluster_notes(history, period)[0].message)
    first, last = recorded
    _, until = period.bounds
    end = min(last, until - 1)
    # What a first list shows of the time before it is too little to go by.
    watched_since = history.watched_since or end
    return max(first, min(end, watched_since)), end


def _proposal(specs: list[Configured], override: SchedulerConfigured | None, settings: list[str]) -> Proposal:
    """The scheduler's configuration may be among the manifests. One that was given apart takes precedence."""
    in_manifests = next((spec for spec in specs if isinstance(spec, SchedulerConfigured)), None)
    if in_manifests is None:
        return Proposal(specs, override, settings)
    override = (override or in_manifests).or_else(None, in_manifests.options)
    objects = [spec for spec in specs if spec is not in_manifests]
    return Proposal(objects, override, settings)


def _opened(files: Sequence[StrPath]) -> Iterator[Input]:
    for file in files:
        yield from [("standard input", sys.stdin.buffer)] if os.fspath(file) == "-" else opened([file])
