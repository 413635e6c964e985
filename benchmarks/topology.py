"""How `why` grows with nodes and pods. QUEUEWHY_BENCHMARK_NODES may name a file with the nodes' sizes: see `nodes`."""

import os

from nodes import NAMESPACE, VICTIM, WAITER
from processes import count, generated, in_turns, ingested, ratio, rows

SMALL, LARGE = 24, 1_213


def measure(folder):
    sizes = [os.environ["QUEUEWHY_BENCHMARK_NODES"]] if "QUEUEWHY_BENCHMARK_NODES" in os.environ else []
    dbs = large, small = [folder / f"{nodes}-nodes.db" for nodes in (LARGE, SMALL)]
    for nodes, db in zip((LARGE, SMALL), dbs, strict=True):
        ingested(generated(folder, nodes, script="nodes", files=sizes), db)
        assert rows(db, "SELECT verdict FROM evictions") == [("reproduced",)]
        print(f"{db.stem}: {count(db, 'model_cluster_occupants'):,} pods, {count(db, 'workloads'):,} workloads")
    for what, job in (("preempted for its place", VICTIM), ("waiting for a place", WAITER)):
        times = in_turns(7, *(("queuewhy", "why", job, "-n", NAMESPACE, "--db", db) for db in (large, small)))
        ratio(f"why, {what}, {LARGE:,} nodes over {SMALL}", *times, "s", "at most 2")
