import json

import jsonschema
import pytest
from support.cluster import reclaimed
from support.commands import ask, read, run
from support.recordings import new

QUESTIONS = [["evictions"], ["stats"], ["stats", "--usage"], ["state"], ["audit"], ["lint"]]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("why", ["why", "variant-calling-chr7", "-n", "genomics-lab"]),
        ("why", ["why", "variant-calling-chr7", "--admin"]),
        *((words[-1].strip("-"), words) for words in QUESTIONS),
    ],
)
def test_answers_follow_their_published_schema(recorded, name, words):
    answer, schema = (ask(recorded(new("reclaim-while-borrowing")), *words), json.loads(run("schema", name).stdout))
    jsonschema.validate(answer, schema)
    assert answer["schemaVersion"] == 1


@pytest.mark.parametrize(
    "words", [*QUESTIONS, ["why", "x", "-n", "y"], ["log", "verify"], ["log", "rebuild"]], ids=" ".join
)
def test_a_question_makes_no_database(db, words):
    assert "There is no database" in run(*words, "--db", db, code=1).stderr
    assert not db.exists()


@pytest.mark.parametrize("words", QUESTIONS[:-1], ids=" ".join)
def test_an_empty_database_says_so(db, words):
    run("ingest", "--db", db, stdin='{"apiVersion": "v1", "kind": "List", "items": []}')
    assert "Nothing has been recorded yet" in read(db, *words)


@pytest.mark.parametrize(
    "words",
    [
        ["why"],
        ["why", "llama"],
        ["stats", "--by", "colour"],
        ["stats", "--since", "lately"],
        ["stats", "--usage", "-n", "x"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2(db, words):
    assert "Usage:" in run(*words, "--db", reclaimed().ingest(db), code=2).stderr


def test_the_database_may_be_named_in_three_places(db, monkeypatch):
    reclaimed().ingest(db)
    monkeypatch.setenv("QUEUEWHY_DB", "absent.db")
    assert run("--db", db, "stats").stdout == run("stats", "--db", db).stdout
    monkeypatch.setenv("QUEUEWHY_DB", str(db))
    assert "InCohortReclamation" in run("stats").stdout


def test_two_clusters_stay_apart(db):
    for name in ("in-clusterqueue", "multi-victim"):
        run("ingest", new(name).folder / "watch.jsonl.xz", "--cluster", name, "--db", db)
    rows = ask(db, "stats", "--by", "cluster")["rows"]
    assert {row["cluster"]: row["count"] for row in rows} == {"in-clusterqueue": 1, "multi-victim": 4}
    assert [node["name"] for node in ask(db, "state", "--cluster", "in-clusterqueue")["queues"]] == ["shared-gpu-pool"]


def test_the_demo_explains_three_reasons_and_its_suggestions_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tour, _, suggestions = run("demo").stdout.partition("Try next:")
    for reason in ("InClusterQueue", "InCohortReclamation", "InCohortReclaimWhileBorrowing"):
        assert f"{reason} (reported by Kueue)" in tour
    assert str(tmp_path / "queuewhy-demo.html") in tour
    assert "Quota review" in (tmp_path / "queuewhy-demo.html").read_text("utf-8")
    for words in (line.split()[1:] for line in suggestions.splitlines() if line.startswith("  queuewhy")):
        run(*words, "--db", "queuewhy-demo.db")
