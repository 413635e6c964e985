"""The Events that are posted for what real schedulers did."""

import re
from collections import Counter
from types import SimpleNamespace

import pytest
from queuewhy.events.times import parse_time
from queuewhy.service.cluster.announcer import Announcer
from queuewhy.service.cluster.client import ClusterError
from support.cluster import at
from support.hooks import go_round, two_teams
from support.recordings import new, volcano, with_pods, written_at

BY_NAME_ALONE = SimpleNamespace(tenancy=lambda name: None)


class Api:
    def __init__(self):
        self.events, self.refusals = [], {}

    def post(self, path, event):
        namespace = event["involvedObject"]["namespace"]
        assert path == f"/api/v1/namespaces/{namespace}/events"
        assert re.fullmatch(r"[a-z0-9.-]+", event["metadata"]["name"])
        if namespace in self.refusals:
            raise ClusterError("No.", self.refusals[namespace])
        self.events.append(event)

    def jobs(self, reason):
        return Counter(event["involvedObject"]["name"] for event in self.events if event["reason"] == reason)


def posted_for(db, now):
    announcer = Announcer(api := Api(), BY_NAME_ALONE, db, "default")
    for seconds in (0, 30, 31):
        announcer.look(now + seconds)
    return api


def end_of(recording):
    return max(written_at(line) for line in recording.lines() if '"creationTimestamp":"' in line.replace(" ", ""))


def test_each_preemption_is_posted_on_its_victim(recorded):
    recording = new("multi-victim")
    victims = Counter(preemption["victim"]["job"] for preemption in recording.expected["preemptions"])
    assert posted_for(recorded(recording), end_of(recording)).jobs("PreemptionExplained") == victims


@pytest.mark.parametrize("name", ["node-drained", "pod-crashed", "pod-preempted-by-scheduler"])
def test_each_disruption_is_posted_on_its_job(recorded, name):
    recording = with_pods(name)
    hit = Counter(disruption["job"] for disruption in recording.expected["disruptions"])
    assert hit
    assert posted_for(recorded(recording), end_of(recording)).jobs("DisruptionExplained") == hit


def test_a_job_that_its_owner_deleted_gets_no_event(recorded):
    recording = with_pods("job-deleted-by-user")
    assert posted_for(recorded(recording), end_of(recording)).events == []


def test_the_pods_that_volcano_takes_in_one_cycle_are_one_event(recorded):
    recording = volcano("04")
    cycles = {eviction["cycle"] for eviction in recording.expected["evictions"]}
    assert len(posted_for(recorded(recording), end_of(recording)).events) == len(cycles)
    assert len(cycles) < len(recording.expected["evictions"])


def test_only_a_job_that_can_never_start_is_warned_and_again_while_that_lasts(db):
    cluster = two_teams()
    cluster.submit("huge", "team-a", gpus=9)
    announcer, now = Announcer(api := Api(), BY_NAME_ALONE, cluster.ingest(db), "default"), parse_time(at(0))
    for seconds, count in [(0, 0), (29, 0), (30, 1), (600, 1), (930, 2)]:
        announcer.look(now + seconds)
        assert len(api.events) == count
    first, again = api.events
    assert (first["reason"], first["type"], first["involvedObject"]["uid"]) == ("CannotStart", "Warning", "huge-uid")
    assert first["metadata"] == again["metadata"]  # So the API server takes it only once the first is gone.


def test_an_outage_loses_no_event_and_a_namespace_that_refuses_holds_up_no_other(db):
    cluster = two_teams()
    go_round(cluster)
    cluster.admit("owner")
    cluster.evict("owner", "PodsReadyTimeout")
    announcer, now = Announcer(api := Api(), BY_NAME_ALONE, cluster.ingest(db), "default"), parse_time(at(2))
    announcer.look(now)
    api.refusals = {"team-a": 503, "team-b": 503}
    with pytest.raises(ClusterError):
        announcer.look(now + 2)
    api.refusals = {"team-a": 403}
    announcer.look(now + 3)
    assert (len(api.events), api.jobs("EvictionExplained")) == (1, {"owner": 1})


def test_volcano_jobs_above_their_capability_or_the_clusters_size_are_warned(recorded):
    recording = volcano("07a")  # cohort-survival waits too, but only for quota that will come free.
    warned = posted_for(recorded(recording), end_of(recording)).jobs("CannotStart")
    assert warned == {"yearend-rollup": 1, "hugegrid-trial": 1}
