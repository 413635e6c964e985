"""Replays the shape of Kueue's baseline performance test: 30 queues in 5 cohorts, with a growing backlog."""

import os
import time
from contextlib import closing

from processes import cost, generated, ingested, ratio
from queuewhy.events.database import open_for_reading
from queuewhy.events.event import Stream
from queuewhy.explain.kueue.explainer import KueueExplainer
from queuewhy.projector.kueue.script import script_of
from queuewhy.rules.kueue.replay.simulation import replay

LOAD, PACE = 1.25, 20


def measure(folder, workloads=15_000):
    seconds = []
    for size in (workloads // 10, workloads):
        ingest = ingested(generated(folder, 5, 6, size, LOAD, PACE), db := folder / f"whatif-{size}.db")
        before = os.times()
        seconds.append(cost("queuewhy", "whatif", "--db", db, "--set", "*.reclaimWithinCohort=LowerPriority").seconds)
    busy = os.times().children_user + os.times().children_system - before.children_user - before.children_system
    ratio(f"one replay of {workloads:,} over their ingest", _one_replay(db), ingest.seconds, "s", "at most 1")
    ratio(f"whatif, {workloads:,} workloads over a tenth", *reversed(seconds), "s", "at most 15")
    ratio("whatif, CPU time over wall time", busy, seconds[-1], "s", f"near the {os.cpu_count()} cores")


def _one_replay(db):
    with closing(open_for_reading(db)) as opened:
        history = KueueExplainer(opened, Stream("default", "kueue"), None).history
        script, _ = script_of(history, *history.extent, lambda _: None)
    start = time.perf_counter()
    replay(script)
    return time.perf_counter() - start
