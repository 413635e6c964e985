"""What it costs to search for damage, to prune a batch and to erase a tenant, each against a rebuild. In CPU time."""

import time

from generator import START
from processes import count, generated, ingested, ratio, rows
from queuewhy.events.damage import CheckedFile
from queuewhy.events.database import transaction
from queuewhy.events.times import DAY
from queuewhy.projector.erasing import erase
from queuewhy.projector.project import rebuild
from queuewhy.projector.retention import Retention
from queuewhy.projector.writing import open_writing

DAYS, KEPT_DAYS = 10, 7
SHAPE = 2, 6, 20_000, 0.9, 1, DAYS


def cpu_seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def measure(folder):
    ingested(generated(folder, *SHAPE), db := folder / "upkeep.db")
    print(f"{count(db, 'events'):,} events, {count(db, 'workloads'):,} workloads, {db.stat().st_size / 1e6:.0f} MB")
    searching = cpu_seconds(CheckedFile(db).search)
    ratio(
        "opening a checked file, over searching it",
        1e3 * cpu_seconds(CheckedFile(db).require_intact),
        1e3 * searching,
        "ms",
    )
    with open_writing(db) as writing:
        with transaction(writing.db):
            rebuilding = cpu_seconds(lambda: rebuild(writing.db))
        ratio("searching for damage, over a rebuild", searching, rebuilding, "s")

        retention, now, batches = Retention("default", KEPT_DAYS * DAY), START + DAYS * DAY, []
        while retention.is_due(now):
            batches.append(cpu_seconds(lambda: retention.prune_some(writing, now)))
        print(f"{len(batches)} batches left {count(db, 'workloads'):,} workloads")
        ratio("the longest batch, over a rebuild", max(batches), rebuilding, "s")

        (namespace,), *_ = rows(db, "SELECT namespace FROM workloads")
        ratio("erasing a tenant, over a rebuild", cpu_seconds(lambda: erase(writing, namespace)), rebuilding, "s")
