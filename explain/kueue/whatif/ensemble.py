"""Replays a script with several seeds, since one replay of a busy period says little."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ....rules.kueue.replay.script import ReplayResult, Script
from ....rules.kueue.replay.simulation import replay
from ....rules.terms import Progress
from ...whatif.noise import RUNS, middle
from ...whatif.outcomes import Outcome
from ...whatif.parallel import in_parallel, in_turn
from .sums import outcome_of

Result = TypeVar("Result")
_FEWEST_JOBS_FOR_WORKERS = 30


def ensembles(scripts: Sequence[Script], checkpoint: int | None, progress: Progress) -> list[list[Outcome]]:
    """For each script, its outcome with each seed. The scripts are of one period, under different policies."""

    return for_each(lambda script: outcome_of(script, replay(script), checkpoint), scripts, range(RUNS), progress)


def for_each(
    work: Callable[[Script], Result], scripts: Sequence[Script], seeds: range, progress: Progress
) -> list[list[Result]]:
    """For each script, what `work` makes of it with each seed."""
    seeded = [script._replace(seed=seed) for script in scripts for seed in seeds]
    results = _each(work, seeded, progress) if seeded else []
    return [results[first : first + len(seeds)] for first in range(0, len(results), len(seeds))]


def typical_runs(scripts: Sequence[Script], outcomes: list[list[Outcome]], progress: Progress) -> list[ReplayResult]:
    """For each script, one run in full. It is replayed again, which costs less than to keep all."""
    typical = [script._replace(seed=_typical_seed(runs)) for script, runs in zip(scripts, outcomes, strict=True)]
    return _each(replay, typical, progress)


def _typical_seed(runs: list[Outcome]) -> int:
    """That of a run with the median number of preemptions. Of several, one with the commonest order of starts."""
    counts = [run.totals.total.preemptions or 0 for run in runs]
    orders = {seed: tuple(run.jobs) for seed, run in enumerate(runs) if counts[seed] == middle(counts)}
    frequency = Counter(orders.values())
    return max(orders, key=lambda seed: frequency[orders[seed]])


def _each(work: Callable[[Script], Result], scripts: list[Script], progress: Progress) -> list[Result]:
    for _, nodes in scripts[0].nodes:
        nodes.load()  # Workers cannot read them from the database.
    run_all = in_parallel if len(scripts[0].jobs) >= _FEWEST_JOBS_FOR_WORKERS else in_turn
    return run_all([partial(work, script) for script in scripts], progress)
