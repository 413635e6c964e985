"""What one list of explanations holds and may cost, and the parts of the aggregated API that need no server."""

import json

import pytest
from fastapi import HTTPException
from queuewhy.explain.latest_jobs import JobName
from queuewhy.projector.history import BEHIND
from queuewhy.service.aggregated import explanations
from queuewhy.service.aggregated.front_proxy import Trust, trust_in
from queuewhy.service.aggregated.queries import ListOptions
from queuewhy.service.cluster.reviews import User
from queuewhy.service.web.access import Gate, Visitor
from support.cluster import HOUR
from support.commands import run
from support.jobs import one_team

EVERYTHING = ListOptions(None, None, False, 0, JobName("", ""))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    cluster = one_team()
    cluster.team("team-b", cohort=None)
    cluster.submit("long-waiting", "team-a", gpus=40)
    for name, hours_after in (("ancient", 200), ("stopped", 1), ("earlier", 1), ("later", 1)):
        cluster.run(name, "team-a")
        cluster.wait(2 * HOUR)
        if name == "stopped":
            cluster.evict(name, "PodsReadyTimeout")
            cluster.release(name)
        cluster.finish(name)
        cluster.wait(hours_after * HOUR)
    cluster.run('odd\x1b[2J"name', "team-b")
    return cluster.ingest(tmp_path_factory.mktemp("lists") / "lists.db")


def listed(db, namespace="team-a", turns=None, watched_until=None, **options):
    """The cells of each job's line by its name, the warnings, and the token to go on with."""
    visitor = Visitor(Gate(db, None, None, {}, None, lambda _: watched_until), None, None)
    turns = turns or explanations.Turns()
    response = explanations.list_namespace(visitor, namespace, EVERYTHING._replace(**options), "None", turns)
    table = json.loads(response.body)
    lines = {row["cells"][0]: row["cells"][1:] for row in table["rows"]}
    return lines, " ".join(response.headers.getlist("Warning")), table["metadata"].get("continue")


def test_a_list_has_the_jobs_that_go_on_and_those_of_the_last_week(history):
    lines, warnings, _ = listed(history)
    assert (list(lines), "These are" in warnings) == (["earlier", "later", "long-waiting", "stopped"], False)
    assert lines["stopped"][:3] == ["succeeded", 1, "8 GPU-hours"]
    assert lines["long-waiting"][:3] == ["cannot start", 0, "-"]
    assert list(listed(history, name="ancient")[0]) == ["ancient"]


@pytest.mark.parametrize("most", [1, 2, 3])
def test_a_full_list_keeps_the_jobs_that_matter_most_and_says_so(history, monkeypatch, most):
    monkeypatch.setattr(explanations, "MOST_JOBS", most)
    lines, warnings, token = listed(history)
    assert (set(lines), token) == (set(["long-waiting", "stopped", "later"][:most]), None)
    assert f"These are {most} of 4 jobs" in warnings


def test_a_slow_list_stops_early_and_can_be_continued(history, monkeypatch):
    monkeypatch.setattr(explanations, "SECONDS_FOR_A_PART", -1)
    lines, warnings, token = listed(history)
    assert (list(lines), "stops early" in warnings, token) == (["earlier"], True, "team-a/earlier")
    lines, warnings, token = listed(history, limit=500, after=JobName("team-a", "long-waiting"))
    assert (list(lines), "stops early" in warnings, token) == (["stopped"], False, None)


def test_a_namespace_has_one_list_made_at_a_time(history):
    turns = explanations.Turns()
    with turns.taken("team-a"):
        with pytest.raises(HTTPException, match="429"):
            listed(history, turns=turns)
        assert listed(history, "team-b", turns)[0]
    assert listed(history, turns=turns)[0]


def test_a_name_cannot_steer_the_terminal(history):
    ((name, cells),) = listed(history, "team-b")[0].items()
    assert (name, all(str(cell).isprintable() for cell in cells)) == ('odd\\x1b[2J"name', True)


def test_a_list_says_when_the_recorder_has_stopped(history):
    lines, warnings, _ = listed(history, watched_until=BEHIND)
    state, *_, why, _ = lines["long-waiting"]
    assert (state, why.startswith("What it is doing now is not known")) == ("last known: cannot start", True)
    assert listed(history, "team-c", watched_until=BEHIND)[:2] == ({}, warnings) != ({}, listed(history)[1])


def test_the_user_is_read_from_the_headers_that_the_config_map_names():
    trust = Trust("ca", (), ("X-First", "X-Second"), ("X-Uid",), ("X-Group",), ("X-Extra-",))
    headers = [
        (b"x-remote-user", b"unnamed"),
        (b"x-second", b"second"),
        (b"x-first", "Zoë".encode()),
        (b"x-uid", b"7"),
        (b"x-group", b"a,b"),
        (b"x-group", b"c"),
        (b"x-extra-example.org%2fscopes", b"read"),
        (b"x-extra-example.org%2fscopes", b"list"),
    ]
    assert trust.user(headers) == User("Zoë", "7", ("a,b", "c"), {"example.org/scopes": ("read", "list")})
    assert (trust.user(headers[:1]), trust.allows("anyone"), Trust().allows("anyone")) == (None, True, False)


@pytest.mark.parametrize("data", [{}, {"client-ca-file": "x"}, {"requestheader-client-ca-file": "not PEM é"}])
def test_a_config_map_with_no_authority_for_proxies_is_refused(data):
    with pytest.raises(ValueError, match="no certificate under requestheader-client-ca-file"):
        trust_in(data)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--aggregated-listen", "127.0.0.1:0"], "needs --tls-cert"),
        (["--aggregated-listen", "nonsense"], "Write it like"),
        (["--token-audience", "a", "--no-auth"], "not go with --no-auth"),
        (["--token-audience", ""], "cannot be empty"),
        (["--sign-out-url", "javascript:0"], "begins with / or https://"),
    ],
)
def test_flags_that_cannot_work_are_refused(db, flags, said):
    assert said in run("serve", "--db", db, "--no-watch", *flags, code=2).stderr
