"""Whether the questions that are asked all day cost more when the history is long.

The short history is ingested: 15 days with a burst of jobs on each, cut off in the middle of the last. The long one is
the same, with copies of its 14 whole days before it, so the two differ in nothing but their length. Ingesting that much
would take most of an hour, so the events and the rows of the workloads are copied in SQL, with other UIDs, names,
resourceVersions and times. queuewhy's own code then brings its sums and its table of undeleted objects up to date.
A copied event keeps its data and its hash, so the long log does not verify.

The questions are asked in this process, since starting one would hide most of the difference. SQLite's steps are
counted too: a query that read the whole history would multiply them.

QUEUEWHY_BENCHMARK_HISTORY gives the events of the short history, and how many times longer the other is: 100000,100.
"""

import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from generator import START, VERSION, stamp
from msgspec import json
from processes import count, generated, ingested, ratio
from queuewhy.events.log import EventLog
from queuewhy.explain import connect
from queuewhy.explain.measures import measures
from queuewhy.projector import ingest
from queuewhy.projector.moment import FOREVER
from queuewhy.projector.schema import save_position
from queuewhy.projector.writing import open_writing

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.steps import steps_of

DAY, COPIED_DAYS, ROUNDS = 86400, 14, 3
EVENTS_PER_WORKLOAD, EVENTS_PER_COHORT = 9.5, 12_000
FIRST_VERSION = 10**9  # of the jobs. The copies come between the queues and this.

# The rows of each table that are of the whole days. The last day's are those of the workloads in `late`.
COPIED = {
    "events": f"resource_version BETWEEN {FIRST_VERSION} AND :last_version AND uid NOT IN late",
    "model_workloads": "uid NOT IN late",
    "model_spans": "uid NOT IN late",
    "model_evictions": "uid NOT IN late",
    "model_verdicts": "id IN (SELECT id FROM model_evictions WHERE uid NOT IN late)",
}
NAMES = "id", "uid", "job_uid", "preemptor_uid", "name", "job"
VERSIONS = "resource_version", "from_version", "to_version", "deleted_version", "reserved_again_version"
TIMES = "time", "created", "since", "known_since", "ended_at", "from_time", "to_time", "reserved_at", "released_at"


def measure(folder):
    events, times = map(int, os.environ.get("QUEUEWHY_BENCHMARK_HISTORY", "100000,100").split(","))
    cohorts, workloads = max(1, events // EVENTS_PER_COHORT), round(events / EVENTS_PER_WORKLOAD)
    watch = generated(folder, cohorts, 6, workloads, 0.9, 1, COPIED_DAYS + 1)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        short, long, listed = (Path(name) / file for file in ("short.db", "long.db", "list.json"))
        write_short(watch, short, listed)
        shutil.copy(short, long)
        cpu, wall = timed(partial(lengthen, long, times))
        for db in short, long:
            print(f"{db.stem}: " + ", ".join(f"{count(db, table):,} {table}" for table in ("events", "evictions")))
        print(f"copying took {wall:.0f} s, and {cpu:.0f} s of CPU time")
        compare(short, long, listed)


def write_short(watch, db, listed):
    """Also writes what a list of the cluster would hold at its end."""
    lines, existing = watch.read_bytes().splitlines(), {}
    with (moved := db.with_name("watch.jsonl")).open("wb") as file:
        for line in lines[: -len(lines) // (2 * (COPIED_DAYS + 1))]:
            change = json.decode(line)
            document, metadata = change["object"], change["object"]["metadata"]
            if document["kind"] != "Workload":
                metadata["creationTimestamp"] = stamp(START - 20 * 365 * DAY)
            if document["kind"] == "Workload" or change["type"] != "ADDED":
                metadata["resourceVersion"] = str(FIRST_VERSION + int(metadata["resourceVersion"]))
            existing[metadata["uid"]] = None if change["type"] == "DELETED" else document
            file.write(json.encode(change) + b"\n")
    listed.write_bytes(json.encode({"apiVersion": "v1", "kind": "List", "items": [*filter(None, existing.values())]}))
    ingested(moved, db)


def lengthen(path, times):
    with open_writing(path) as writing:
        db, execute = writing.db, writing.db.conn.execute
        execute("PRAGMA synchronous = OFF")
        execute(
            "CREATE TEMP TABLE late AS SELECT uid FROM model_workloads WHERE created >= ?", [START + COPIED_DAYS * DAY]
        )
        (last_version,) = execute("SELECT min(from_version) - 1 FROM model_spans WHERE uid IN late").fetchone()
        for table, condition in COPIED.items():
            order = "id" if table == "model_verdicts" else "uid"  # The copies then fill their indexes in order.
            original = f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table} WHERE {condition} ORDER BY {order}"
            execute(original, {"last_version": last_version})
        execute("DROP TRIGGER events_no_replace")
        wanted = times * EventLog(db).count()
        for copy in range(1, 1 + round((wanted - wanted / times) / db.table("original_events").count)):
            shifts = {
                "copy": f"{copy:x}-",
                "versions": copy * (last_version - FIRST_VERSION),
                "seconds": copy * COPIED_DAYS * DAY,
            }
            with writing.changes():
                for table in COPIED:
                    columns = ", ".join(shifted(table, column) for column in db.table(table).columns_dict)
                    execute(f"INSERT INTO {table} SELECT {columns} FROM original_{table}", shifts)
                save_position(db, EventLog(db).position())


def shifted(table, column):
    if (table, column) == ("events", "uid"):  # A queue stays the same object, and so gets a long history of reports.
        return "iif(uid GLOB 'clusterqueue-*', uid, :copy || uid)"
    if column in VERSIONS or (table, column) == ("model_evictions", "version"):
        return f"iif({column} = {FOREVER}, {column}, {column} - :versions)"
    if column in (*TIMES, "reserved_again_at"):
        return f"iif({column} = {FOREVER}, {column}, {column} - :seconds)"
    return f":copy || {column}" if column in NAMES else "NULL" if column == "position" else column


def overview(records):
    """As the page `/overview` asks, about the last week."""
    administrator = records.administrator()
    administrator.directory()
    administrator.report(since=administrator.latest(7 * DAY))


def asking(question, **settings):
    def ask(db):
        with connect(db, **settings) as records:
            question(records)

    return ask


def compare(short, long, listed):
    questions = {
        "/metrics": asking(measures),
        "/metrics, with hourly checkpoints": asking(measures, checkpoint_interval="1h"),
        "a relist": lambda db: ingest(db, listed, scheduler_version=VERSION),
        "the overview": asking(overview),
        "a tenant's overview": asking(lambda records: records.tenant("team-0-0").overview()),
        "stats": asking(lambda records: records.administrator().stats()),
        "stats --by queue,reason": asking(lambda records: records.administrator().stats("queue,reason")),
    }
    print("Long over short:")
    for name, question in questions.items():
        on_each = [partial(question, db) for db in (long, short)]
        for work in on_each:  # This fills the caches.
            work()
        on_long, on_short = zip(*([timed(work) for work in on_each] for _ in range(ROUNDS)), strict=True)
        for place, clock in enumerate(("CPU", "wall")):
            medians = (1000 * median(timing[place] for timing in timings) for timings in (on_long, on_short))
            ratio(f"{name}, {clock}", *medians, "ms", "at most 2")
        ratio(f"{name}, SQLite's steps", *(steps_of(work) / 1000 for work in on_each), "k")


def timed(work):
    """The seconds of CPU time, and of wall time."""
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall
