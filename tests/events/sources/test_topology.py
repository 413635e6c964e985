"""A Workload's topology request and assignment are stored whole."""

import json

import pytest
from support.cluster import Cluster
from support.commands import run
from support.recordings import WITH_PODS, with_pods

LEVELS = ["block", "rack"]
DOMAINS = [
    {"values": ["b1", "rack-1-x"], "count": 2},
    {"values": ["b1", "rack-2-x"], "count": 1},
    {"values": ["b2", "rack-7"], "count": 4},
]
SLICES = [
    {
        "domainCount": 2,
        "valuesPerLevel": [
            {"universal": "b1"},
            {"individual": {"prefix": "rack-", "roots": ["1", "2"], "suffix": "-x"}},
        ],
        "podCounts": {"individual": [2, 1]},
    },
    {"domainCount": 1, "valuesPerLevel": [{"universal": "b2"}, {"universal": "rack-7"}], "podCounts": {"universal": 4}},
]


def stored(db, type_name):
    events = map(json.loads, run("log", "export", "--db", db).stdout.splitlines())
    return [(event["subject"], event["data"]) for event in events if event["type"] == f"queuewhy.{type_name}"]


def placed(assignment):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.workload("llama")["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"] = assignment
    cluster.write(cluster.workload("llama"))
    return cluster


@pytest.mark.parametrize("recording", [each for each in WITH_PODS if each.name.startswith("tas-")], ids=str)
def test_the_assignments_are_those_in_kueues_log(recording, recorded):
    ours = [
        (uid, {domain["values"][0]: domain["count"] for domain in data["pod_sets"]["main"]["domains"]})
        for uid, data in stored(recorded(recording), "workload.topology-assigned")
        if not data.get("unhealthy_nodes")
    ]
    # An eviction clears `unhealthy_nodes`, which repeats the assignment.
    ours = [assigned for index, assigned in enumerate(ours) if assigned not in ours[:index]]
    assert ours == [(each["uid"], each["pod_sets"][0]["nodes"]) for each in recording.expected["quota_reservations"]]


def test_a_failed_node_is_named_until_it_is_replaced(recorded):
    recording = with_pods("tas-node-failure-replaced")
    (hit,) = recording.expected["disruptions"]
    changes = [
        data for uid, data in stored(recorded(recording), "workload.topology-assigned") if uid == hit["workload_uid"]
    ]
    assert [data.get("unhealthy_nodes") for data in changes] == [None, [hit["node"]], None]


@pytest.mark.parametrize("encoding", [{"domains": DOMAINS}, {"slices": SLICES}], ids=["v1beta1", "v1beta2"])
def test_both_encodings_give_the_same_domains(db, encoding):
    ((_, data),) = stored(placed({"levels": LEVELS, **encoding}).ingest(db), "workload.topology-assigned")
    assert data == {"pod_sets": {"main": {"levels": LEVELS, "domains": DOMAINS}}}


@pytest.mark.parametrize(
    ("change", "cause"), [({"domainCount": 3}, "does not have domainCount"), ({"domainCount": 2**31 - 1}, "limit of")]
)
def test_a_slice_that_does_not_add_up_is_refused(db, change, cause):
    lines = placed({"levels": LEVELS, "slices": [SLICES[0] | change]}).lines
    assert cause in run("ingest", "--db", db, stdin="\n".join(lines), code=1).stderr


def test_slices_of_pods_are_part_of_the_request(recorded):
    submitted = stored(recorded(with_pods("tas-preferred-and-slices")), "workload.submitted")
    requests = {data["identity"]["owner"]["name"]: data["size"]["pod_sets"][0].get("topology") for _, data in submitted}
    rack = "topology.example.com/rack"
    assert requests["antibody-screen"] == {"preferred": rack}
    assert requests["sea-ice-downscale"]["slices"] == [{"level": rack, "size": 3}]
    assert requests["storm-track-emulator"] == {
        "required": "topology.example.com/block",
        "slices": [{"level": rack, "size": 9}, {"level": "kubernetes.io/hostname", "size": 3}],
    }
