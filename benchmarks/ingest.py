"""Compares `queuewhy ingest` with other ways to take in a real recording, as whole processes.

Two more inputs may be given by path: QUEUEWHY_BENCHMARK_RECORDING, the folder of another Kueue v0.19 recording with its
`config.yaml`, and QUEUEWHY_BENCHMARK_PODS, the pod list of a production trace (see `traced`).
"""

import os
import shutil
from pathlib import Path
from statistics import median

from processes import IMPORTS, ROOT, cost, count, generated, in_turns, ratio
from xopen import xopen

RECORDING = ROOT / "tests/recordings/kueue-v0.19.2/soak-classical"
VOLCANO = ROOT / "tests/recordings/volcano-v1.15.1/08-soak"
PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
EVENTSOURCING = """
import itertools, json, sys, uuid
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

recorder = SQLiteApplicationRecorder(SQLiteDatastore(sys.argv[2]))
recorder.create_table()
as_uuid = lambda uid: uuid.UUID(uid) if len(uid) == 36 else uuid.uuid5(uuid.NAMESPACE_OID, uid)
events = (
    StoredEvent(as_uuid((found := json.loads(line))["object"]["metadata"]["uid"]), number, found["type"], line)
    for number, line in enumerate(open(sys.argv[1], "rb"))
)
while batch := list(itertools.islice(events, 1000)):
    recorder.insert_events(batch)
"""


def measure(folder):
    db, once = folder / "scratch.db", unpacked(RECORDING, folder)
    tenfold = generated(folder, 10, script="repeated", files=[once])
    small = compare(once, db, told(RECORDING), rounds=5, target="at least 2.5")
    large = compare(tenfold, db, told(RECORDING), rounds=3, target="at least 4")
    ratio("  ingest, tenfold over once", large.seconds, small.seconds, "s", "at most 12")
    ratio("  its memory, tenfold over once", large.megabytes, small.megabytes, "MB", "at most 2")
    print(f"  bytes for each workload: {db.stat().st_size / count(db, 'workloads'):,.0f}")
    why = "queuewhy", "why", "denoise-reel-0220", "-n", "vfx-studio", "--db", db
    ratio("  why over importing its libraries", *in_turns(7, why, IMPORTS), "s", "at most 2")
    compare(unpacked(VOLCANO, folder), db, told(VOLCANO, "v1.15.1"), rounds=3)
    if other := os.environ.get("QUEUEWHY_BENCHMARK_RECORDING"):
        compare(unpacked(Path(other), folder), db, told(Path(other)), rounds=3)
    if pods := os.environ.get("QUEUEWHY_BENCHMARK_PODS"):
        six_weeks = generated(folder, 0, 0.8, script="traced", files=[pods])
        compare(six_weeks, db, ("--scheduler-version", "v0.19.2"), rounds=1)


def told(recording, version="v0.19.2"):
    return "--scheduler-config", recording / "config.yaml", "--scheduler-version", version


def unpacked(recording, folder):
    (packed,) = recording.glob("watch.jsonl*")
    with xopen(packed, "rb") as file, (watch := folder / f"{recording.name}.jsonl").open("wb") as copy:
        shutil.copyfileobj(file, copy)  # This process's memory counts as the least of each child's.
    return watch


def compare(watch, db, flags, rounds, target=None):
    """The commands take turns, so that a busy machine slows all. Gives the median cost of ours."""
    commands = {
        "sqlite-utils insert": (("sqlite-utils", "insert", db, "lines", watch, "--nl"), target),
        "eventsourcing's recorder": (("python", "-c", EVENTSOURCING, watch, db), target and "above 1"),
        "a bare parse loop": (("python", "-c", PARSE, watch), None),
        "ingest": (("queuewhy", "ingest", watch, *flags, "--db", db), None),
    }
    costs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, (command, _) in commands.items():
            for file in db.parent.glob(f"{db.name}*"):
                file.unlink()
            costs[name].append(cost(*command))
    *others, ours = (runs[0]._make(map(median, zip(*runs, strict=True))) for runs in costs.values())
    print(f"{watch.name}: {watch.stat().st_size / 1e6:,.0f} MB")
    for (name, (_, aim)), theirs in zip(commands.items(), others, strict=False):
        ratio(f"  {name} over ingest", theirs.seconds, ours.seconds, "s", aim)
        ratio("    in CPU time", theirs.cpu_seconds, ours.cpu_seconds, "s")
    ratio("  the database over its input", db.stat().st_size / 1e6, watch.stat().st_size / 1e6, "MB")
    return ours
