"""Compares `queuewhy ingest` with other ways to take in a real recording, as whole processes."""

import json
import lzma
import re
import uuid
from datetime import datetime, timedelta
from functools import cache

from processes import IMPORTS, ROOT, count, in_turns, ratio

RECORDING = ROOT / "tests/recordings/kueue-v0.19.2/soak-classical"
SCHEDULER = "--scheduler-config", RECORDING / "config.yaml", "--scheduler-version", "v0.19.2"
PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
EVENTSOURCING = """
import itertools, json, sys, uuid
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

recorder = SQLiteApplicationRecorder(SQLiteDatastore(sys.argv[2]))
recorder.create_table()
events = (
    StoredEvent(uuid.UUID((found := json.loads(line))["object"]["metadata"]["uid"]), number, found["type"], line)
    for number, line in enumerate(open(sys.argv[1], "rb"))
)
while batch := list(itertools.islice(events, 1000)):
    recorder.insert_events(batch)
"""


def repeated(text, times):
    """Each repeat comes later, with fresh UIDs. It begins by deleting all that the last one left."""
    versions = re.findall(r'"resourceVersion":"(\d+)"', text)
    span, left = max(map(int, versions)) + 1000, {}
    for line in text.splitlines():
        uid = json.loads(line)["object"]["metadata"]["uid"]
        left[uid] = line
    left = [line for line in left.values() if '"involvedObject"' not in line and '"type":"DELETED"' not in line[:20]]
    last = max(re.findall(r'"lastTransitionTime":"(.{19})Z', text))
    for number, line in enumerate(left, span - len(left)):
        event = json.loads(line) | {"type": "DELETED"}
        event["object"]["metadata"] |= {"resourceVersion": str(number), "deletionTimestamp": f"{last}Z"}
        text += json.dumps(event, separators=(",", ":")) + "\n"
    for turn in range(times):
        changes = {
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}": lambda old, n=turn: str(uuid.uuid5(uuid.UUID(old), str(n))),
            r'(?<="resourceVersion":")\d+': lambda old, n=turn: str(int(old) + n * span),
            r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": lambda old, n=turn: (
                datetime.fromisoformat(old) + timedelta(hours=n)
            ).isoformat(),
        }
        fresh = text
        for pattern, change in changes.items():
            renewed = cache(change)
            fresh = re.sub(pattern, lambda match, new=renewed: new(match[0]), fresh)
        yield fresh


def measure(folder):
    text = lzma.decompress((RECORDING / "watch.jsonl.xz").read_bytes()).decode()
    once, tenfold, db = folder / "soak.jsonl", folder / "soak-10.jsonl", folder / "scratch.db"
    once.write_text(text)
    with tenfold.open("w") as file:
        file.writelines(repeated(text, 10))
    for watch, rounds, target in ((once, 5, "2"), (tenfold, 1, "3")):
        theirs, library, bare, ours = in_turns(
            rounds,
            ("sqlite-utils", "insert", db, "lines", watch, "--nl"),
            ("python", "-c", EVENTSOURCING, watch, db),
            ("python", "-c", PARSE, watch),
            ("queuewhy", "ingest", watch, *SCHEDULER, "--db", db),
            scratch=db,
        )
        ratio(f"{watch.name}: sqlite-utils insert over ingest", theirs, ours, "s", f"at least {target}")
        ratio("  eventsourcing's recorder over ingest", library, ours, "s")
        ratio("  a bare parse loop over ingest", bare, ours, "s")
        ratio("  the database over its input", db.stat().st_size / 1e6, watch.stat().st_size / 1e6, "MB", "at most 0.2")
    print(f"  bytes for each workload: {db.stat().st_size / count(db, 'workloads'):,.0f}")
    why = "queuewhy", "why", "denoise-reel-0220", "-n", "vfx-studio", "--db", db
    ratio("  why over importing its libraries", *in_turns(7, why, IMPORTS), "s", "at most 2")
