"""Previews each Workload of a recording just before it arrived, beside what Kueue then did with it."""

import io
import json
from typing import NamedTuple

from queuewhy.explain import connect
from queuewhy.explain.answers.previews import Preview
from queuewhy.projector import ingest

from .recordings import in_source_order


class Arrival(NamedTuple):
    preview: Preview
    kueue_did: str  # starts, preempts or waits
    ever_started: bool
    has_changed: bool  # Another workload got, lost or gave up quota before Kueue came to this one.

    @property
    def is_foretold(self):
        if self.preview.outcome == "never":
            return self.kueue_did == "waits" and not self.ever_started
        return self.preview.outcome == self.kueue_did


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
        yield Arrival(preview, *_what_kueue_did(index, objects))


def _what_kueue_did(index, objects):
    """Its first word on the workload, and whether others took or gave up quota before that."""
    uid = objects[index]["metadata"]["uid"]
    workloads = [(number, obj) for number, obj in enumerate(objects) if obj["kind"] == "Workload"]
    standings = {obj["metadata"]["uid"]: _standing(obj) for number, obj in workloads if number < index}
    later = [obj for number, obj in workloads if number > index]
    ever_started = any(obj["metadata"]["uid"] == uid and _standing(obj) for obj in later)
    has_changed = False
    for obj in later:
        conditions = _conditions(obj)
        if obj["metadata"]["uid"] != uid:
            if uid in conditions.get("Evicted", {}).get("message", ""):
                return "preempts", ever_started, has_changed
            has_changed |= _standing(obj) != standings.get(obj["metadata"]["uid"], set())
        elif _standing(obj):
            return "starts" if conditions.get("Admitted", {}).get("status") == "True" else "waits", True, has_changed
        elif conditions.get("QuotaReserved", {}).get("reason") not in (None, "PendingEvaluation"):
            break
    return "waits", ever_started, has_changed


def _conditions(workload):
    return {condition["type"]: condition for condition in workload.get("status", {}).get("conditions", [])}


def _standing(workload):
    """Empty unless it has a reservation."""
    true = {name for name, condition in _conditions(workload).items() if condition["status"] == "True"}
    return true & {"QuotaReserved", "Evicted", "Finished"} if "QuotaReserved" in true else set()
