"""How the cost grows with queues and with history, on generated streams."""

from datetime import UTC, datetime

from generator import START
from processes import IMPORTS, cost, count, generated, in_turns, ingested, ratio, rows

# The large log has ten days that are each like the small one, so the two differ in nothing but their length.
# In the unbroken one, the same number of jobs arrive without a pause, so the queues stay full.
SHAPES = {
    "12-queues": (2, 6, 6_000),
    "small": (10, 100, 11_700),
    "large": (10, 100, 117_000, 0.9, 1, 10),
    "unbroken": (10, 100, 117_000),
}
WHOLE_HISTORY = (
    "evictions",
    "stats",
    "stats --usage",
    "stats --showback",
    "state",
    "audit",
    "report --out -",
    "log verify",
)


def measure(folder):
    dbs = {name: folder / f"{name}.db" for name in SHAPES}
    costs = {name: ingested(generated(folder, *shape), dbs[name]) for name, shape in SHAPES.items()}
    for db in dbs.values():
        sizes = ", ".join(f"{count(db, table):,} {table}" for table in ("events", "workloads", "evictions"))
        print(f"{db.stem}: {sizes}, {db.stat().st_size / count(db, 'workloads'):,.0f} bytes for each workload")
    per_event = (1e6 * costs[name].cpu_seconds / count(dbs[name], "events") for name in ("unbroken", "12-queues"))
    ratio("CPU time per event, 1,000 queues over 12", *per_event, "µs", "at most 2")
    for name in ("large", "unbroken"):
        tenfold(f"ingest, {name} over small", costs[name], costs["small"])
    for command in WHOLE_HISTORY:
        small, large, unbroken = (
            cost("queuewhy", *command.split(), "--db", dbs[name], exit_codes=(0, 3))
            for name in ("small", "large", "unbroken")
        )
        tenfold(f"{command}, large over small", large, small)
        tenfold(f"{command}, unbroken over small", unbroken, small)
    questions(dbs["small"], dbs["large"])


def tenfold(what, large, small):
    ratio(what, large.seconds, small.seconds, "s", "at most 12")
    ratio("  in CPU time", large.cpu_seconds, small.cpu_seconds, "s")
    ratio("  in memory", large.megabytes, small.megabytes, "MB", "at most 2")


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
