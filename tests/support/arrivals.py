"""Previews each Workload of a recording just before it arrived, beside what Kueue then did with it."""

import io
import json
import re
from typing import NamedTuple

from queuewhy.explain import connect
from queuewhy.explain.answers.previews import Preview
from queuewhy.projector import ingest

from .recordings import in_source_order, written_at

AT_ONCE = 2  # seconds


class Arrival(NamedTuple):
    preview: Preview
    kueue_did: str  # starts, preempts or waits
    ever_started: bool


def arrivals(lines, db, every=1, **scheduler):
    lines = in_source_order(lines)
    objects = [json.loads(line)["object"] for line in lines]
    firsts = {}
    for index, obj in enumerate(objects):
        if obj["kind"] == "Workload":
            firsts.setdefault(obj["metadata"]["uid"], index)
    ingested = 0
    for index in list(firsts.values())[::every]:
        db.with_suffix(".jsonl").write_text("\n".join(lines[ingested:index]))
        ingest(db, db.with_suffix(".jsonl"), **scheduler)
        ingested, workload = index, objects[index]
        with connect(db) as records:
            tenant = records.tenant(workload["metadata"]["namespace"])
            preview = tenant.preview(io.BytesIO(json.dumps(workload).encode()))
        yield Arrival(preview, *_what_kueue_did(workload, lines[index:], objects[index:]))


def _what_kueue_did(workload, lines, objects):
    uid, deadline = workload["metadata"]["uid"], written_at(lines[0]) + AT_ONCE
    did = None
    for line, obj in zip(lines, objects, strict=True):
        if obj["kind"] != "Workload" or uid not in line:
            continue
        conditions = {condition["type"]: condition for condition in obj.get("status", {}).get("conditions", [])}
        is_at_once = written_at(line) <= deadline
        if obj["metadata"]["uid"] != uid:
            did = did or ("preempts" if is_at_once and re.search(f'Preempted to accommodate[^"]*{uid}', line) else None)
        elif conditions.get("Admitted", {}).get("status") == "True":
            return did or ("starts" if is_at_once else "waits"), True
    return did or "waits", False
