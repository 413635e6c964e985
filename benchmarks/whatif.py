"""Replays the shape of Kueue's baseline performance test: 30 queues in 5 cohorts, with a growing backlog."""

from processes import cost, generated, ingested, ratio

LOAD, PACE = 1.25, 20


def measure(folder, workloads=15_000):
    seconds = []
    for size in (workloads // 10, workloads):
        ingested(generated(folder, 5, 6, size, LOAD, PACE), db := folder / f"whatif-{size}.db")
        seconds.append(cost("queuewhy", "whatif", "--db", db, "--set", "*.reclaimWithinCohort=LowerPriority").seconds)
    ratio(f"whatif, {workloads:,} workloads over a tenth", *reversed(seconds), "s", "at most 15, and under 20 s")
