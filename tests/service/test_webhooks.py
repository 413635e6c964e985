"""What a hook is told, on a clock that the test moves."""

import html
import json
import logging
import re
from contextlib import closing
from itertools import pairwise

import pytest
from prometheus_client import generate_latest
from queuewhy.events.database import open_for_reading
from queuewhy.events.event import Stream
from queuewhy.events.times import parse_time
from queuewhy.explain.notices import stops_since
from queuewhy.explain.topics import of_stops
from queuewhy.projector.kueue.history import KueueHistory
from queuewhy.projector.tenancy import Tenancy
from queuewhy.service.hooks.dispatcher import Dispatcher, HookFile
from queuewhy.service.hooks.metrics import REGISTRY
from support.cluster import HOUR, at
from support.commands import run
from support.hooks import SECRET, Receiver, go_round, two_teams
from support.processes import eventually
from support.recordings import with_pods

TEAM_A, FINDINGS = {"namespace": "team-a"}, {"findings": True}
FIRST_UID, SECOND_UID = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12")


class Recorder:
    """Stands in for the service: it records the cluster, and has the hooks served."""

    def __init__(self, db, receiver):
        self.db, self.receiver, self.cluster, self.log = db, receiver, two_teams(), None
        self.file, self.dispatcher, self._recorded = db.with_name("hooks.yaml"), None, 0
        self.tenancies = {name: Tenancy(name, FIRST_UID) for name in ("team-a", "team-b")}

    @property
    def now(self):
        return parse_time(at(self.cluster.now))

    def start(self, **hooks):
        self.stop()
        if hooks:
            self.receiver.write_hooks(self.file, **hooks)
        self.dispatcher = Dispatcher(HookFile(self.file), self.db, self.log, "default", self.tenancies.get, self.now)
        self.look()

    def stop(self):
        if self.dispatcher:
            self.dispatcher.close()

    def look(self, after=0, patience=30):
        self.cluster.wait(after)
        if self._recorded < len(self.cluster.lines):
            self.cluster.ingest(self.db)
            self._recorded = len(self.cluster.lines)
        self.dispatcher.look(self.now)
        self.dispatcher.wait(patience)

    def settle(self):
        self.look()
        self.look(30)

    def evict(self, reason="PodsReadyTimeout", job="llama"):
        self.cluster.wait(5)
        self.cluster.evict(job, reason)
        self.cluster.release(job)
        self.cluster.admit(job)

    def kinds(self, hook="a"):
        return [event["type"].removeprefix("queuewhy.job.") for event in self.receiver.got(hook)]

    def codes(self, hook="admin"):
        return [event["data"]["code"] for event in self.receiver.got(hook)]


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def recorder(db, receiver):
    made = Recorder(db, receiver)
    yield made
    made.stop()


def failing(hook):
    return REGISTRY.get_sample_value("queuewhy_webhook_failing", {"hook": hook})


def attempts(hook, outcome):
    return REGISTRY.get_sample_value("queuewhy_webhook_attempts_total", {"hook": hook, "outcome": outcome})


def test_a_preemption_goes_to_its_own_namespace_once_it_has_stood_for_a_while(recorder, receiver):
    recorder.start(a=TEAM_A | {"headers": {"Authorization": "Bearer key"}}, b={"namespace": "team-b"})
    go_round(recorder.cluster)
    recorder.look()
    recorder.look(29)
    assert receiver.requests == []
    recorder.look(1)
    recorder.look(60)
    ((hook, headers, event, _),) = receiver.requests
    assert (hook, headers["Authorization"]) == ("a", "Bearer key")
    assert headers["Content-Type"] == "application/cloudevents+json"
    assert (event["specversion"], event["source"]) == ("1.0", "/queuewhy/default/kueue")
    assert (event["type"], event["subject"], event["time"]) == ("queuewhy.job.preempted", "team-a/llama", at(2))
    assert event["data"]["reason"] == "InCohortReclamation"
    assert not re.search("team-b|owner", json.dumps(event))
    assert "llama" in run("why", event["data"]["id"], "-n", "team-a", "--db", recorder.db).stdout


def test_a_quick_loop_is_one_message_however_long_it_lasts(recorder, receiver):
    recorder.start(a=TEAM_A, admin=FINDINGS)
    for _ in range(4):
        go_round(recorder.cluster)
        recorder.look()
    recorder.look(10)
    assert (recorder.kinds(), recorder.codes()) == ([], ["preemption-loop"])
    recorder.look(20)
    for _ in range(6):  # The first rounds pass out of what is looked at.
        go_round(recorder.cluster, 3, pause=15 * 60)
        recorder.settle()
    recorder.start()
    for _ in range(8):
        recorder.look(HOUR // 2)
    assert recorder.kinds() == ["stopped-repeatedly"]
    assert recorder.codes().count("preemption-loop") == 1
    assert "preemption loop" in receiver.got("a")[0]["data"]["summary"]
    assert "team-b/owner" in receiver.got("admin")[0]["data"]["message"]

    go_round(recorder.cluster, 3)
    recorder.settle()
    assert recorder.kinds() == ["stopped-repeatedly"] * 2
    assert recorder.codes().count("preemption-loop") == 2


def test_slow_repeats_are_told_singly_until_the_third(recorder):
    recorder.start(a=TEAM_A)
    for _ in range(6):
        recorder.evict()
        recorder.settle()
        recorder.look(50 * 60)
    recorder.evict("ClusterQueueStopped")
    recorder.settle()
    assert recorder.kinds() == ["evicted", "evicted", "stopped-repeatedly", "evicted"]


def test_a_crash_that_fails_the_job_is_never_folded(recorded):
    with closing(open_for_reading(recorded(with_pods("pod-crashed")))) as database:
        history = KueueHistory(database, Stream("default", "kueue"))
        survived, fatal = stops_since(history, 0)
        crashes = [survived._replace(id=id) for id in "abc"]
        assert [topic.about for topic in of_stops(history, [*crashes, fatal])] == [crashes, [fatal]]


def test_a_job_that_cannot_start_is_told_once_unless_that_is_mended_at_once(recorder, receiver):
    recorder.start(a=TEAM_A)
    recorder.cluster.submit("huge", "team-a", gpus=9)
    recorder.cluster.submit("mistake", "team-a", gpus=9)
    recorder.cluster.submit("patient", "team-a", gpus=4)
    recorder.look()
    recorder.cluster.delete("mistake")
    recorder.look(30)
    for _ in range(3):
        recorder.look(5 * 24 * HOUR)
        recorder.start()
        recorder.look(30)
    (event,) = receiver.got("a")
    assert (event["type"], event["subject"]) == ("queuewhy.job.cannot-start", "team-a/huge")
    assert event["data"]["reason"] == "too-large"
    assert event["data"]["nextStep"]


def test_a_new_hook_is_told_no_history_but_a_loop_that_goes_on(recorder):
    recorder.cluster.submit("huge", "team-a", gpus=9)
    recorder.evict()
    go_round(recorder.cluster, 3)
    recorder.cluster.wait(1)
    recorder.start(a=TEAM_A, admin=FINDINGS)
    recorder.settle()
    assert (recorder.kinds(), recorder.codes()) == ([], ["preemption-loop"])

    recorder.cluster.delete("owner")
    recorder.start(a=TEAM_A, later=FINDINGS)
    recorder.evict()
    recorder.settle()
    assert (recorder.kinds(), recorder.codes("later")) == (["evicted"], [])


def test_findings_below_the_severity_are_left_out(recorder):
    recorder.start(admin=FINDINGS, errors=FINDINGS | {"severity": "error"})
    go_round(recorder.cluster)
    for _ in range(3):
        recorder.settle()
    assert "wasted-eviction" in recorder.codes()
    assert len(set(recorder.codes())) == len(recorder.codes())
    assert "wasted-eviction" not in recorder.codes("errors")


@pytest.mark.parametrize("is_shared", [False, True], ids=["restart", "another leader"])
def test_what_was_missed_is_told_afterwards_and_nothing_twice(recorder, receiver, is_shared, request):
    if is_shared:
        recorder.log = request.getfixturevalue("shared")
        run("log", "migrate", "--log", recorder.log, "--db", recorder.db.with_name("copy.db"))
    recorder.start(a=TEAM_A, admin=FINDINGS | {"severity": "error"})
    recorder.evict()
    recorder.settle()
    receiver.answers = {"a": (503, {}), "admin": (503, {})}
    go_round(recorder.cluster, 3)
    recorder.cluster.delete("owner")
    for _ in range(5):
        recorder.look(HOUR)
    receiver.answers = {}
    recorder.start()
    recorder.settle()
    recorder.start()
    recorder.settle()
    assert (recorder.kinds(), recorder.codes()) == (["evicted", "stopped-repeatedly"], ["preemption-loop"])
    assert len({event["id"] for event in receiver.tried("a")}) == 2 < len(receiver.tried("a"))
    assert recorder.db.with_name("test.db.webhooks").exists() != is_shared


def test_a_hook_that_is_over_a_day_behind_skips_the_rest_and_says_so(recorder, caplog):
    recorder.start(a=TEAM_A)
    recorder.evict()
    recorder.cluster.wait(30 * HOUR)
    go_round(recorder.cluster)
    recorder.settle()
    assert recorder.kinds() == ["preempted"]
    assert "The hook a is a day behind" in caplog.text


def test_the_pause_between_tries_doubles(recorder, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answers["a"] = 500, {}
    recorder.start(a=TEAM_A | {"waitSeconds": 0})
    recorder.evict()
    tried_at = []
    for second in range(40):
        recorder.look(1)
        tried_at += [second] * (len(receiver.requests) - len(tried_at))
    pauses = [later - earlier for earlier, later in pairwise(tried_at)]
    assert len(pauses) >= 3
    assert all(2 * 2**n <= pause < 4 * 2**n for n, pause in enumerate(pauses))  # A slow request adds its own time.
    assert (failing("a"), attempts("a", "failed"), attempts("a", "delivered")) == (1, len(tried_at), 0)

    receiver.answers["a"] = 429, {"Retry-After": "900"}
    recorder.look(60)
    receiver.answers = {}
    recorder.look(899)
    assert recorder.kinds() == []
    recorder.look(30)
    assert (recorder.kinds(), failing("a"), attempts("a", "delivered")) == (["evicted"], 0, 1)
    assert "The hook a: It answered 500." in caplog.text
    assert SECRET not in caplog.text + generate_latest(REGISTRY).decode()


def test_a_message_that_is_refused_does_not_block_the_next(recorder, receiver):
    receiver.answers["a"] = 400, {}
    recorder.start(a=TEAM_A)
    recorder.evict()
    recorder.settle()
    assert (failing("a"), attempts("a", "refused")) == (1, 1)
    receiver.answers = {}
    go_round(recorder.cluster)
    recorder.settle()
    assert (recorder.kinds(), failing("a")) == (["preempted"], 0)


def test_a_hook_that_hangs_holds_up_no_other(recorder, receiver):
    receiver.answers["dead"] = None, {}
    recorder.start(dead=TEAM_A | {"waitSeconds": 0}, a=TEAM_A | {"waitSeconds": 0})
    for count, reason in enumerate(["PodsReadyTimeout", "ClusterQueueStopped"], 1):
        recorder.evict(reason)
        eventually(lambda count=count: recorder.look(patience=0) or len(recorder.kinds()) == count)
    eventually(lambda: receiver.tried("dead"))
    assert attempts("dead", "delivered") == 0
    receiver.ended.set()


def test_a_name_that_passes_to_another_team_takes_no_hook_along(recorder, receiver, caplog):
    recorder.start(a=TEAM_A, pinned=TEAM_A | {"namespaceUid": FIRST_UID})
    recorder.evict()
    recorder.cluster.delete("llama")
    recorder.cluster.wait(10)
    recorder.tenancies["team-a"] = Tenancy("team-a", SECOND_UID, recorder.now)
    recorder.cluster.run("newcomer", "team-a")
    recorder.start(a=TEAM_A, pinned=TEAM_A | {"namespaceUid": FIRST_UID}, heir=TEAM_A | {"namespaceUid": SECOND_UID})
    recorder.evict(job="newcomer")
    recorder.settle()
    assert [(request.hook, request.body["subject"]) for request in receiver.requests] == [("heir", "team-a/newcomer")]
    assert (failing("a"), failing("pinned"), failing("heir")) == (1, 1, 0)
    assert f"set its namespaceUid to {SECOND_UID}" in caplog.text


def test_a_hook_that_waited_for_its_namespace_gets_nothing_of_the_former_one(recorder, receiver):
    del recorder.tenancies["team-a"]
    recorder.start(a=TEAM_A)
    go_round(recorder.cluster, 3)
    recorder.evict()
    recorder.settle()
    assert failing("a") == 1
    recorder.tenancies["team-a"] = Tenancy("team-a", SECOND_UID, recorder.now)
    recorder.look(60)
    assert (receiver.requests, failing("a")) == ([], 0)


def test_nothing_of_an_erased_namespace_is_sent_or_kept(recorder, receiver):
    receiver.answers = {"a": (503, {}), "admin": (503, {})}
    recorder.start(a=TEAM_A, admin=FINDINGS)
    go_round(recorder.cluster, 3)
    recorder.settle()
    assert all("llama" in json.dumps(receiver.tried(hook)) for hook in ("a", "admin"))
    run("log", "erase", "--namespace", "team-a", "--yes", "--db", recorder.db)
    receiver.answers, receiver.requests = {}, []
    recorder.look(600)
    recorder.settle()
    assert "llama" not in json.dumps(receiver.requests)
    kept = recorder.db.with_name("test.db.webhooks").read_bytes()
    assert not re.search(f"team-a|llama|{FIRST_UID}|{SECRET}".encode(), kept)


def test_a_change_of_the_file_is_followed_and_a_bad_one_is_not(recorder, receiver):
    receiver.answers["a"] = 404, {"Retry-After": "3000"}
    recorder.start(a=TEAM_A, gone=FINDINGS)
    recorder.evict()
    recorder.settle()
    receiver.write_hooks(recorder.file, a=TEAM_A | {"url": receiver.url("moved")}, added=TEAM_A)
    recorder.look(1)
    assert (recorder.kinds("moved"), failing("gone")) == (["evicted"], None)
    recorder.file.write_text("hooks: [")
    go_round(recorder.cluster)
    recorder.settle()
    assert (recorder.kinds("moved"), recorder.kinds("added")) == (["evicted", "preempted"], ["preempted"])
    assert REGISTRY.get_sample_value("queuewhy_webhook_file_broken") == 1


def test_nothing_is_sent_while_deliveries_cannot_be_noted(recorder, receiver):
    (broken := recorder.db.with_name("test.db.webhooks")).write_text("not a database" * 100)
    recorder.start(a=TEAM_A)
    recorder.evict()
    recorder.settle()
    assert (receiver.requests, failing("a")) == ([], 1)
    broken.unlink()
    recorder.look(60)
    recorder.look(30)
    assert (recorder.kinds(), failing("a")) == (["evicted"], 0)


def test_what_a_job_wrote_is_no_mention_or_link_in_slack(recorder, receiver):
    hostile = "<!channel> <@U1> @here <https://x.example|pay> [pay](www.x.example) &lt; \x1b[2J"
    recorder.start(a=TEAM_A | {"format": "slack"}, raw=TEAM_A)
    recorder.cluster.run(hostile, "team-a", gpus=0)
    recorder.cluster.run("&" * 2000, "team-a", gpus=0)
    recorder.evict(job=hostile)
    recorder.evict(job="&" * 2000)
    recorder.settle()
    assert "<!channel> <@U1> @here" in receiver.got("raw")[0]["data"]["summary"]
    message, long = receiver.got("a")
    assert {block["text"]["type"] for block in message["blocks"]} == {"plain_text"}
    assert message["mrkdwn"] is False
    for text in (message["text"], message["blocks"][0]["text"]["text"]):
        assert not re.search(r"[<>\x1b]|@\w|://|\]\(|www\.", text)
        assert html.unescape(text).replace("\N{ZERO WIDTH SPACE}", "").startswith(hostile.partition("\x1b")[0])
    assert long["blocks"][0]["text"]["text"] == "&amp;" * 599 + "…"
