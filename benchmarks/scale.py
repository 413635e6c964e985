"""How the cost grows with queues and with history, on generated streams."""

from datetime import UTC, datetime

from generator import START
from processes import count, generated, in_turns, ingested, ratio, rows

SMALL, LARGE, FEW_QUEUES = (10, 100, 11_500), (10, 100, 115_000), (2, 6, 6_000)
IMPORTS = "python", "-c", "import click, jinja2, pydantic, sqlite_utils"


def measure(folder):
    dbs = [folder / f"{name}.db" for name in ("few-queues", "small", "large")]
    costs = [ingested(generated(folder, *shape), db) for shape, db in zip((FEW_QUEUES, SMALL, LARGE), dbs, strict=True)]
    each = [1e6 * spent.seconds / count(db, "events") for spent, db in zip(costs, dbs, strict=True)]
    for db in dbs:
        sizes = (f"{count(db, table):,} {table}" for table in ("events", "workloads", "evictions"))
        print(
            f"{db.name}: {', '.join(sizes)}, {db.stat().st_size / count(db, 'workloads'):,.0f} bytes for each workload"
        )
    ratio("cost per event, 1,000 queues over 12", each[1], each[0], "µs", "at most 2")
    ratio("ingest, large over small", costs[2].seconds, costs[1].seconds, "s", "at most 12")
    ratio("memory, large over small", costs[2].megabytes, costs[1].megabytes, "MB", "under 300 MB")
    questions(*dbs[1:])


def questions(small, large):
    """The two streams have one seed, and so begin alike."""
    since, until = (f"{datetime.fromtimestamp(START + seconds, UTC):%FT%TZ}" for seconds in (90, 150))
    (namespace, job), *_ = rows(small, "SELECT namespace, job FROM evictions ORDER BY time")
    why, window = ("why", job, "-n", namespace), ("--since", since, "--until", until)
    for words in (why, ("state", "--at", since), ("stats", *window), ("report", "--out", "-", *window)):
        times = in_turns(3, *(("queuewhy", *words, "--db", db) for db in (large, small)))
        ratio(f"{words[0]}, large over small", *times, "s", "at most 1.5")
    ratio(
        "why over importing its libraries", *in_turns(7, ("queuewhy", *why, "--db", large), IMPORTS), "s", "at most 2"
    )
