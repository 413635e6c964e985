import gzip
import json

import pytest
from support.cluster import Cluster, reclaimed
from support.commands import ask, run
from support.recordings import fault_file, sample

ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def refusal(db, content):
    path = db.with_name("input")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return run("ingest", path, "--db", db, code=1).stderr


@pytest.mark.parametrize("bad", ['{"type": "ADDED", "object": {"kind": "Workl', "not json at all", '{"a": 1,}'])
def test_an_unreadable_line_is_reported_and_the_rest_is_kept(db, bad):
    lines = reclaimed().lines
    assert "input:4: " in refusal(db, "\n".join([*lines[:3], bad, *lines[3:]]))
    answer = ask(db, "evictions")
    assert (answer["total"], [note["code"] for note in answer["notes"]]) == (1, ["unreadable-records"])


def test_a_last_line_cut_short(db):
    lines = reclaimed().lines
    assert f"input:{len(lines)}: " in refusal(db, "\n".join(lines)[:-40])
    answer = ask(db, "evictions")
    assert (answer["total"], answer["notes"]) == (1, [])


def test_a_compressed_file_cut_short(db):
    assert "cut short" in refusal(db, gzip.compress("\n".join(reclaimed().lines).encode())[:-20])


def test_a_compressed_file_that_is_damaged_from_its_start(db):
    assert "input:1: the file cannot be read past here" in refusal(db, fault_file("exports", "bad-start").read_bytes())


def test_a_bad_quantity_costs_only_its_record(db):
    cluster = reclaimed()
    cluster.submit("odd", "team-a", gpus="lots")
    assert "'lots' is not a quantity" in refusal(db, "\n".join(cluster.lines))
    assert ask(db, "evictions")["total"] == 1


def test_a_file_of_the_wrong_sort_gets_the_right_command(db):
    services = {
        "apiVersion": "v1",
        "kind": "List",
        "items": [{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "p"}}],
    }
    described = sample("describe-victim-preempted.txt").read_bytes()
    for content, cause in (
        (json.dumps(services), "only Service"),
        (described, "kubectl describe"),
        ("", "no object of a scheduler"),
    ):
        said = refusal(db, content)
        assert cause in said
        assert "kubectl get namespaces,resourceflavors,cohorts,clusterqueues,localqueues,workloads -A -o json" in said


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ('{"a": "' + "x" * 9 * 1024**2 + '"}', "8 MiB"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "256 levels"),
        ("a: " + "[" * 5000 + "]" * 5000, "256 levels"),
        (ALIAS_BOMB, "500,000 YAML nodes"),
    ],
    ids=["large", "deep json", "deep yaml", "alias bomb"],
)
def test_input_past_a_limit_is_refused(db, content, limit):
    assert limit in refusal(db, content)


def test_a_missing_file_leaves_no_database(db):
    assert "cannot be read" in run("ingest", db.with_name("absent"), "--db", db, code=1).stderr
    assert not db.exists()


def test_a_secret_in_a_pod_never_reaches_the_database(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.submit("llama", "team-a")
    found = cluster.workload("llama")
    template = found["spec"]["podSets"][0]["template"]
    secret = {
        "env": [{"name": "TOKEN", "value": "hunter2"}],
        "command": ["hunter2"],
        "args": ["hunter2"],
        "image": "hunter2",
    }
    template["spec"]["containers"][0] |= secret
    template["spec"]["initContainers"] = [{"name": "first", **secret}]
    template["metadata"] = {"annotations": {"token": "hunter2"}, "labels": {"token": "hunter2"}}
    found["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    cluster.admit("llama")
    cluster.ingest(db)
    stored = b"".join(path.read_bytes() for path in db.parent.glob("test.db*"))
    assert b"wl-llama" in stored
    assert b"hunter2" not in stored


def test_an_empty_file_beside_a_good_one_is_no_error(db):
    db.with_name("cohorts.json").touch()
    assert ask(db, "ingest", db.with_name("cohorts.json"), sample("snapshot-preempted.json"))["problems"] == []
