"""Measures the administrator's report on a made-up cluster of 1,000 queues, with 10,000 and 100,000 evictions."""

import random
import sys
import time
from pathlib import Path

from queuewhy.explain import connect
from queuewhy.explain.render.html import as_html

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cluster import Cluster

QUEUES, COHORTS = 1000, 10


def busy_cluster(evictions):
    """Again and again a queue borrows, and a neighbour takes its quota back."""
    chance, cluster = random.Random(1), Cluster()
    for number in range(QUEUES):
        cluster.team(f"team-{number}", cohort=f"cohort-{number % COHORTS}", reclaimWithinCohort="Any")
    for number in range(evictions):
        borrower = int(QUEUES * chance.random() ** 2)
        lender = (borrower + COHORTS * chance.randrange(1, 9)) % QUEUES
        victim, owner = f"borrower-{number}", f"owner-{number}"
        cluster.run(victim, f"team-{borrower}", gpus=4 * QUEUES // COHORTS)
        cluster.wait(chance.randrange(1, 150))
        cluster.submit(owner, f"team-{lender}")
        cluster.preempt(victim, owner, "InCohortReclamation")
        cluster.delete(victim)
        cluster.admit(owner)
        cluster.wait(10)
        cluster.delete(owner)
        del cluster.objects[f"wl-{victim}"], cluster.objects[f"wl-{owner}"]
    return cluster


def measure(folder):
    for evictions in (10_000, 100_000):
        db = busy_cluster(evictions).ingest(folder / f"report-{evictions}.db", scheduler_version="v0.19.2")
        start = time.perf_counter()
        with connect(db) as records:
            page = as_html(records.administrator().report()).encode()
        seconds = time.perf_counter() - start
        print(f"report on {evictions:,} evictions: {len(page) / 1e6:.2f} MB (target: under 3), in {seconds:.1f} s")
