"""Use and loss by namespace, queue, flavor and label, worked by hand."""

import csv
import io
import sqlite3
from contextlib import closing

import pytest
from support.cluster import GPU, HOUR, Cluster, at, manifest
from support.commands import ask, read, run
from support.recordings import volcano, with_pods
from support.volcano import TREE, VolcanoCluster

PRICES = "--price", f"h100:{GPU}=4", "--price", f"{GPU}=0.5"


def two_flavors():
    """llama loses 8 H100s after 30 hours. owner then has 4 for 2 hours. sweep has 2 T4s for all 32."""
    cluster = Cluster()
    cluster.add(manifest("ResourceFlavor", "t4"))
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.team("team-c", flavor="t4")
    cluster.run("llama", "team-a", gpus=8)
    cluster.run("sweep", "team-c", gpus=2)
    cluster.wait(30 * HOUR)
    cluster.submit("owner", "team-b")
    cluster.preempt("llama", "owner", "InCohortReclamation")
    cluster.release("llama")
    cluster.admit("owner")
    cluster.wait(2 * HOUR)
    cluster.finish("owner")

    def relabelled(line):
        if '"wl-sweep"' in line:
            line = line.replace('"h100"', '"t4"')
            return line.replace('"template": {', '"template": {"metadata": {"labels": {"cost_center": "atlas"}}, ')
        return line.replace(
            '"name": "wl-llama"', '"name": "wl-llama", "labels": {"cost_center": "boreal", "user": "kim"}'
        )

    cluster.lines = list(map(relabelled, cluster.lines))
    return cluster


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return two_flavors().ingest(tmp_path_factory.mktemp("showback") / "test.db", record_labels=["cost_center"])


def figures(answer, *keys):
    return [(*(row[key] for key in keys), row["used"][0]["hours"], row["lost"][0]["hours"]) for row in answer["rows"]]


def query(db, sql):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql).fetchall()


def test_flavors_are_kept_apart(labelled):
    assert figures(ask(labelled, "stats", "--showback"), "namespace", "queue", "flavor") == [
        ("team-a", "team-a", "h100", 240, 240),
        ("team-b", "team-b", "h100", 8, 0),
        ("team-c", "team-c", "t4", 64, 0),
    ]
    assert figures(ask(labelled, "stats", "--by", "flavor"), "flavor") == [("h100", 248, 240), ("t4", 64, 0)]
    page = run("report", "--out", "-", "--db", labelled).stdout
    assert "240 GPU-hours on h100" in page
    assert "boreal" in page


def test_a_period_cuts_the_use(labelled):
    answer = ask(labelled, "stats", "--showback", "--since", at(HOUR), "--until", at(3 * HOUR), "-n", "team-a")
    assert figures(answer, "namespace") == [("team-a", 16, 0)]


def test_a_flavors_own_price_comes_before_the_general_one(labelled):
    answer = ask(labelled, "stats", "--showback", *PRICES)
    assert [row["cost"] for row in answer["rows"]] == [960, 32, 32]
    assert (answer["cost"], answer["lostCost"], answer["notes"]) == (1024, 960, [])
    assert "1,024.00" in run("report", "--out", "-", "--db", labelled, *PRICES).stdout


def test_what_has_no_price_is_not_free(labelled):
    answer = ask(labelled, "stats", "--showback", "--price", f"h100:{GPU}=4", "--price", f"T4:{GPU}=1")
    assert [row["cost"] for row in answer["rows"]] == [960, 32, None]
    assert [note["code"] for note in answer["notes"]] == ["unpriced", "prices-unused"]


@pytest.mark.parametrize("price", ["cpu", "cpu=", "=1", ":cpu=1", "h100:=1", "cpu=-1", "cpu=nan", "cpu=inf", "cpu=$3"])
def test_a_bad_price_is_a_usage_error(labelled, price):
    assert "is not a price" in run("stats", "--showback", "--price", price, "--db", labelled, code=2).stderr


def test_only_the_labels_that_were_asked_for_are_recorded(labelled):
    text = run("stats", "--by", "label:cost_center", "--db", labelled, "-o", "csv").stdout
    rows = [(row["label:cost_center"], row[f"usedHours:{GPU}"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("atlas", "64.0"), ("boreal", "240.0"), ("", "8.0")]
    assert "kim" not in run("log", "export", "--db", labelled).stdout
    assert "No job was recorded with the label user" in read(labelled, "stats", "--by", "label:user")


def test_no_label_is_recorded_unasked(db):
    assert "boreal" not in run("log", "export", "--db", two_flavors().ingest(db)).stdout


def test_a_job_has_the_label_of_its_pods(db):
    cluster = VolcanoCluster()
    cluster.queue("a", deserved=8)
    cluster.running("train", "a", 3)
    cluster.wait(2 * HOUR)
    cluster.group("later", "a", 1)
    cluster.lines = [
        line.replace('"name": "train-0"', '"name": "train-0", "labels": {"user": "kim"}') for line in cluster.lines
    ]
    db.with_name("config.yaml").write_text(TREE)
    cluster.ingest(db, scheduler_config=db.with_name("config.yaml"), record_labels=["user"])
    (row,) = ask(db, "stats", "--by", "label:user")["rows"]
    assert (row["labels"], row["flavor"], row["used"]) == ({"user": "kim"}, None, [{"resource": "cpu", "hours": 6}])


def test_the_view_cuts_use_at_midnight(labelled):
    by_label = """
        SELECT value, day, flavor, used_hours, lost_hours FROM showback JOIN labels USING (cluster, uid)
        ORDER BY value, day"""
    assert query(labelled, by_label) == [
        ("atlas", "2026-03-01", "t4", 48, 0),
        ("atlas", "2026-03-02", "t4", 16, 0),
        ("boreal", "2026-03-01", "h100", 192, 0),
        ("boreal", "2026-03-02", "h100", 48, 240),
    ]


@pytest.mark.parametrize("recording", [volcano("05-"), with_pods("node-drained")], ids=str)
def test_the_view_and_the_command_agree_with_the_other_figures(recorded, recording):
    db = recorded(recording)
    totals = ask(db, "stats", "--showback")["totals"]
    cpu = {
        row["flavor"]: [
            next(part["hours"] for part in row[key] if part["resource"] == "cpu") for key in ("used", "lost")
        ]
        for row in totals
    }
    in_view = query(
        db, "SELECT flavor, sum(used_hours), sum(lost_hours) FROM showback WHERE resource = 'cpu' GROUP BY 1"
    )
    assert {flavor: pytest.approx(hours, abs=1e-5) for flavor, *hours in in_view} == cpu
    (lost,) = (part["hours"] for part in ask(db, "stats")["lost"] if part["resource"] == "cpu")
    assert sum(lost_on_flavor for _, lost_on_flavor in cpu.values()) == pytest.approx(lost, abs=1e-5)
    assert lost > 0
