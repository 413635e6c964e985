"""Times as people write them, filters that name nothing, and names that would steer a terminal."""

import re

import pytest
from queuewhy.events import QueuewhyError
from queuewhy.events.times import format_time
from queuewhy.explain.periods import read_length, read_time
from support.cluster import Cluster, manifest, reclaimed
from support.commands import ask, read, run
from support.recordings import fault, volcano
from support.service import Service

ODD = r"\u001b[2J\u0007\u009b\u202e\r\nError: forged"


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-25 17:11:39 UTC",
        "2026-12-25 17:11:39 utc",
        " 2026-12-25 17:11:39",
        "17:11:39 UTC on 2026-12-25",
        "2026-12-25 17:11:39 +0000 UTC",
        "2026-12-25 18:11:39.5 +0100 CET",
    ],
)
def test_a_time_as_it_is_printed(text):
    assert format_time(read_time(text)) == "2026-12-25T17:11:39Z"


def test_lengths_in_capitals():
    assert [read_length(text) for text in ("7D", "2W", "1H30M", "1h 30m")] == [604800, 1209600, 5400, 5400]
    assert abs(read_time("7D") - read_time("7d")) < 60


@pytest.mark.parametrize("text", ["3M", "2026-12-25 17:11:39 CST", "01/02/2026"])
def test_a_time_with_two_meanings_is_refused(text):
    with pytest.raises(QueuewhyError, match="is not a time"):
        read_time(text)


@pytest.fixture(scope="module")
def two_teams(tmp_path_factory):
    cluster = reclaimed()
    cluster.wait(60)
    cluster.submit("next", "team-a")
    cluster.team("gone", cohort="former")
    cluster.wait(60)
    cluster.finish("owner")
    cluster.write(cluster.objects["gone"], "DELETED")
    return cluster.ingest(tmp_path_factory.mktemp("teams") / "teams.db")


def unknown(answer):
    return [note["message"] for note in answer["notes"] if note["code"].startswith("unknown-")]


@pytest.mark.parametrize("command", ["evictions", "stats", "stats --usage", "stats --showback", "audit"])
def test_a_mistyped_filter_gets_a_note(two_teams, command):
    (message,) = unknown(ask(two_teams, *command.split(), "--cohort", "pol"))
    assert message == 'No cohort named "pol" was recorded, so nothing matches. Did you mean pool?'
    assert "Did you mean team-a" in read(two_teams, *command.split(), "--queue", "Team_a")


def test_a_report_still_refuses_such_a_filter(two_teams):
    assert "Did you mean pool?" in run("report", "--out", "-", "--cohort", "pol", "--db", two_teams, code=1).stderr
    assert "That is the name of a cohort" in read(two_teams, "report", "--out", "-", "--queue", "pool")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--preempting-queue teamb", "Did you mean team-b"),
        ("-n teama", "Did you mean team-a"),
        ("--queue pool", "That is the name of a cohort"),
        ("--cohort team-a", "That is the name of a queue"),
    ],
)
def test_each_filter_is_checked(two_teams, flags, words):
    assert words in run("evictions", *flags.split(), "--db", two_teams, "-o", "csv").stderr


@pytest.mark.parametrize("flags", ["--queue team-b", "--cohort pool", "--queue gone", "--cohort former", "-n team-b"])
def test_a_name_that_was_ever_recorded_gets_none(two_teams, flags):
    assert unknown(ask(two_teams, "evictions", *flags.split())) == []


def test_a_parent_queue_of_volcano_is_a_cohort(recorded):
    assert unknown(ask(recorded(volcano("06")), "stats", "--cohort", "root")) == []


def test_a_hint_stays_on_one_line(db):
    run("ingest", fault("newline-name"), "--db", db)
    said = run("why", "chargeback", "-n", "fraud-detection", "--db", db, code=1).stderr
    assert said.endswith("Did you mean chargeback-model-retrain\\nError: a forged line?\n")


def assert_harmless(text):
    assert "forged" in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert not re.search(r"^Error: forged", text, re.MULTILINE)


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    cluster = reclaimed()
    cluster.lines = [
        re.sub(r"llama|owner(?=\")|team-b|h100|pool", lambda name: name[0] + ODD, line) for line in cluster.lines
    ]
    return cluster.ingest(tmp_path_factory.mktemp("odd") / "odd.db")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("why llama -n team-a", 1),
        ("why -n team-a", 0),
        ("evictions", 0),
        ("evictions -o csv", 0),
        ("evictions --queue team-b", 0),
        ("stats --by preempting-queue", 0),
        ("stats --usage", 0),
        ("state", 0),
        ("lint", 0),
        ("whatif --set *.reclaimWithinCohort=Never", 0),
    ],
)
def test_control_characters_do_not_reach_the_terminal(odd_names, command, code):
    assert_harmless(run(*command.split(), "--db", odd_names, code=code).output)


def test_nor_does_a_record_that_is_refused(db):
    workload = next(line for line in reclaimed().lines if "podSets" in line)
    broken = workload.replace("wl-llama", ODD).replace('"count": 1', '"count": []')
    for text in (broken, f'{{"kind": "{ODD}"}}'):
        assert_harmless(run("ingest", "--db", db, stdin=text, code=1).output)


def test_the_service(odd_names):
    """One process serves both checks, since starting it takes longer than they do."""
    with Service(odd_names, "--no-watch", "--no-auth") as service:
        assert_harmless(service.ready().get("/metrics").data.decode())

        (message,) = unknown(service.api("stats?preempting_queue=a&since=7D"))
        assert (
            message
            == 'The parameter "preempting_queue" is not known here, and was ignored. Did you mean preemptingQueue?'
        )
        for path in ("lint", "state", "namespaces/team-a/workloads", "namespaces/team-a/overview"):
            assert "Did you mean cluster?" in unknown(service.api(f"{path}?clusters=a"))[0]
            assert unknown(service.api(f"{path}?cluster=default")) == []
        page = service.get("/overview?last=all&qeue=a&%3Cb%3E=1")
        assert (page.status, b"Did you mean queue?" in page.data, b"&lt;b&gt;" in page.data) == (200, True, True)


def test_a_very_deep_tree_is_drawn_no_deeper_than_twelve_levels(db):
    cluster = Cluster()
    for level in range(30):
        cluster.add(manifest("Cohort", f"c{level}", **({"parentName": f"c{level - 1}"} if level else {})))
    cluster.team("team-a", cohort="c29")
    lines = run("state", "--db", cluster.ingest(db)).stdout.splitlines()
    (line,) = (line for line in lines if "team-a in c29" in line)
    assert line.index("team-a") == 3 * 12
