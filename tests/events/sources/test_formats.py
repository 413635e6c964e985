"""One real run, saved in each way that users save it."""

import gzip
import json
from itertools import permutations

import pytest
from queuewhy.explain import connect
from queuewhy.projector import ingest
from support.commands import ask, run
from support.recordings import new, sample, unpacked

TRUTH = new("in-clusterqueue").expected["preemptions"][0]
FILES = [
    "api-list-workloads-preempted.json",
    "audit.log",
    "events-core.json",
    "events-v1.json",
    "kubectl-watch-events.json",
    "kubectl-watch-events.yaml",
    "kubectl-watch.json",
    "kubectl-watch.yaml",
    "snapshot-preempted-workloads-v1beta1.json",
    "snapshot-preempted.json",
    "snapshot-preempted.yaml",
    "snapshot-readmitted.json",
    "snapshot-readmitted.yaml",
]


def the_preemption(db, *names):
    for name in names:
        assert ingest(db, sample(name)).problems == []
    with connect(db) as records:
        (eviction,) = records.administrator().evictions().items
    assert (eviction.workload.uid, eviction.preemptor_uid) == (TRUTH["victim"]["uid"], TRUTH["preemptor"]["uid"])
    assert eviction.preemption_reason == TRUTH["reason"]
    assert eviction.time_is_upper_bound or f"{eviction.time:%T}" == "17:11:39"
    return eviction


def known(eviction):
    facts = {
        "time": not eviction.time_is_upper_bound,
        "job": eviction.workload.job,
        "queue": eviction.workload.queue,
        "cost": eviction.lost,
        "release": eviction.released_at,
        "return": eviction.reserved_again_at,
        "preemptor": eviction.preemptor and eviction.preemptor.job,
        "verdict": eviction.verification.verdict != "unverifiable",
    }
    return {name for name, value in facts.items() if value}


def test_any_two_files_give_the_one_preemption_with_all_that_either_knows(tmp_path):
    alone = {name: known(the_preemption(tmp_path / f"{name}.db", name)) for name in FILES}
    for first, second in permutations(FILES, 2):
        both = known(the_preemption(tmp_path / f"{first}+{second}.db", first, second))
        assert both >= alone[first] | alone[second], (first, second)


@pytest.mark.parametrize("name", FILES)
def test_a_file_read_again_appends_nothing(db, name):
    assert ingest(db, sample(name)).appended > 0
    assert ingest(db, sample(name)).appended == 0


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "warning": lambda text: f"Warning: This version is deprecated. Use v1beta2 instead.\n{text}".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("name", ["snapshot-preempted.json", "snapshot-preempted.yaml", "kubectl-watch-events.json"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_really_saved_gives_the_same_log(tmp_path, name, way):
    ingest(clean := tmp_path / "clean.db", sample(name))
    run("ingest", "-", "--db", saved := tmp_path / "saved.db", stdin=SAVED_AS[way](unpacked(sample(name)).decode()))
    assert ask(saved, "log", "verify") == ask(clean, "log", "verify")


def test_kinds_may_come_in_any_order(db):
    recording = new("reclaim-while-borrowing")
    recording.ingest(db, sorted(recording.lines(), key=lambda line: json.loads(line)["object"]["kind"], reverse=True))
    assert ask(db, "audit")["verdicts"]["reproduced"] == 1


def test_an_empty_list_is_no_error(db):
    assert ask(db, "ingest", sample("kubectl-get-empty-workloads.json"))["appended"] == 0


def test_a_plain_watch_is_known_to_be_blind_to_deletions(db):
    assert "--output-watch-events" in run("ingest", sample("kubectl-watch.json"), "--db", db).stderr
    assert "deletions-unseen" in [note["code"] for note in ask(db, "state")["notes"]]
