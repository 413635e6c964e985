"""How the cost grows with queues and with history, on generated streams."""

from datetime import UTC, datetime

from generator import START
from processes import IMPORTS, count, generated, in_turns, ingested, ratio, rows

# The large log has ten days that are each like the small one, so the two differ in nothing but their length.
SHAPES = {
    "12-queues": (2, 6, 6_000),
    "1000-queues": (10, 100, 50_000),
    "small": (10, 100, 11_700),
    "large": (10, 100, 117_000, 0.9, 1, 10),
}


def measure(folder):
    dbs = [folder / f"{name}.db" for name in SHAPES]
    costs = [ingested(generated(folder, *shape), db) for shape, db in zip(SHAPES.values(), dbs, strict=True)]
    per_event = [1e6 * spent.seconds / count(db, "events") for spent, db in zip(costs, dbs, strict=True)]
    for db in dbs:
        sizes = ", ".join(f"{count(db, table):,} {table}" for table in ("events", "workloads", "evictions"))
        print(f"{db.stem}: {sizes}, {db.stat().st_size / count(db, 'workloads'):,.0f} bytes for each workload")
    ratio("cost per event, 1,000 queues over 12", per_event[1], per_event[0], "µs", "at most 2")
    ratio("ingest, large over small", costs[3].seconds, costs[2].seconds, "s", "at most 12")
    ratio("memory, large over small", costs[3].megabytes, costs[2].megabytes, "MB", "under 300 MB")
    questions(*dbs[2:])


def questions(small, large):
    """The two streams have one seed, and so begin alike."""
    since, until = (f"{datetime.fromtimestamp(START + seconds, UTC):%FT%TZ}" for seconds in (90, 150))
    (namespace, job), *_ = rows(small, "SELECT namespace, job FROM evictions ORDER BY time")
    why, window = ("why", job, "-n", namespace), ("--since", since, "--until", until)
    questions = why, (*why, "--at", until), ("state", "--at", since), ("stats", *window)
    for words in (*questions, ("report", "--out", "-", *window)):
        times = in_turns(3, *(("queuewhy", *words, "--db", db) for db in (large, small)))
        ratio(f"{words[0]}{' --at' * ('--at' in words)}, large over small", *times, "s", "at most 1.5")
    ratio(
        "why over importing its libraries", *in_turns(7, ("queuewhy", *why, "--db", large), IMPORTS), "s", "at most 2"
    )
