"""Placement, worked out by hand. Nodes are named BLOCK-RACK-NODE, and a bare number is of GPUs."""

from collections import Counter
from random import Random

import pytest
from queuewhy.events.facts.cluster import Taint
from queuewhy.events.facts.kueue.queues import (
    FlavorConfigured,
    FlavorQuota,
    KueueOptions,
    Policy,
    QueueConfigured,
    ResourceGroup,
)
from queuewhy.events.facts.kueue.workloads import PodSet, PodSlices, TopologyRequest
from queuewhy.events.facts.values import Quota, Toleration
from queuewhy.rules.kueue.scheduling.decision import decide, decide_in_the_end, places_for
from queuewhy.rules.kueue.scheduling.flavors import Mode
from queuewhy.rules.kueue.scheduling.places import is_placement_unknown
from queuewhy.rules.kueue.scheduling.turns import Turns
from queuewhy.rules.kueue.setup import Setup
from queuewhy.rules.kueue.snapshot import snapshot_of
from queuewhy.rules.kueue.topology.domains import HOSTNAME, Nodes
from queuewhy.rules.kueue.topology.pods import Place
from queuewhy.rules.kueue.topology.replacement import vacancy
from queuewhy.rules.kueue.versions import behaviours, version_range
from queuewhy.rules.kueue.waiting.no_room import no_room
from queuewhy.rules.kueue.workloads import Demand, PodSetRequest, RecordedHolding
from queuewhy.rules.nodes import Node, Occupants

LEVELS = "block", "rack", HOSTNAME


def node(name, gpus, pods=110, **others):
    block, rack, _ = name.split("-")
    return Node(name, {"gpu": gpus, "cpu": 64, "pods": pods}, {"block": block, "rack": rack, HOSTNAME: name}, **others)


def nodes(**gpus):
    return [node(name.replace("_", "-"), amount) for name, amount in gpus.items()]


def pods(count, gpus=1, name="main", cpu=0, slices=(), **request):
    requests = {"gpu": gpus} | ({"cpu": cpu} if cpu else {})
    layers = tuple(PodSlices(*layer) for layer in slices)
    return PodSet(name, count, requests, topology=TopologyRequest(**request, slices=layers))


def held(name, on, use, priority=0, flavor="first", queue="ours"):
    requests = use if isinstance(use, dict) else {"gpu": use}
    place = Place("main", flavor, True, requests, (((on,), 1),))
    use = {(flavor, resource): amount for resource, amount in requests.items()}
    return RecordedHolding(name, queue, priority, 0, use, 0, 0, False, places=(place,))


def cluster(machines, holders=(), levels=LEVELS, version="0.19.2", gpus=1000, flavors=None, fair=False, **queue):
    flavors = flavors or [FlavorConfigured("first", topology="fabric")]
    quotas = {"gpu": Quota(gpus), "cpu": Quota(1000)}
    groups = (ResourceGroup(("gpu", "cpu"), tuple(FlavorQuota(flavor.name, quotas) for flavor in flavors)),)
    policy = Policy(within_queue="LowerPriority")
    queues = [QueueConfigured(name=name, groups=groups, policy=policy, **queue) for name in ("ours", "theirs")]
    (behaviour,) = behaviours(version_range(version), KueueOptions(fair_sharing=fair))
    known = Nodes({"fabric": levels}, lambda: machines)
    return snapshot_of(Setup([*flavors, *queues]), behaviour, holders, nodes=known)


def demand(snapshot, *pod_sets, queue="ours"):
    parts = tuple(
        PodSetRequest(
            pod_set, pod_set.count, {name: amount * pod_set.count for name, amount in pod_set.requests.items()}
        )
        for pod_set in pod_sets
    )
    return Demand(queue, snapshot.forest.queues[queue], snapshot.forest.queues[queue].policy, 100, 0, parts)


def counted(places):
    return {place.pod_set: {"/".join(leaf): count for leaf, count in place.leaves} for place in places}


def placed(snapshot, *pod_sets):
    """The places of each pod set, or how many pods of the one that fails have room."""
    decision = decide(snapshot, demand(snapshot, *pod_sets))
    return decision.misfit.fitting_pods if decision.misfit else counted(places_for(snapshot, decision))


def victims(snapshot, *pod_sets):
    return {target.holding.uid for target in decide(snapshot, demand(snapshot, *pod_sets)).search.targets}


# The racks a-1, a-2 and b-1 have 6, 4 and 3 GPUs. The blocks have 10 and 3.
UNEVEN = nodes(a_1_x=4, a_1_y=2, a_2_x=3, a_2_y=1, b_1_x=3)
PLACEMENTS = {
    "required takes the tightest rack": (pods(4, required="rack"), {"a-2-x": 3, "a-2-y": 1}),
    "racks of one name in two blocks are two": (pods(7, required="rack"), 6),
    "the nodes of all chosen racks are pooled": (pods(7, required="block"), {"a-1-x": 4, "a-2-x": 3}),
    "preferred gives way to the block": (pods(7, preferred="rack"), {"a-1-x": 4, "a-2-x": 3}),
    "and then to several blocks": (
        pods(11, preferred="rack"),
        {"a-1-x": 4, "a-2-x": 3, "b-1-x": 3, "a-2-y": 1},
    ),
    "preferred fails only if all is too little": (pods(14, preferred="rack"), 13),
    "unconstrained takes the tightest node": (pods(2, unconstrained=True), {"a-1-y": 2}),
    "or else the fullest nodes first": (pods(5), {"a-2-y": 1, "a-1-y": 2, "a-2-x": 2}),
    "only whole slices count": (pods(10, required="block", slices=[(HOSTNAME, 2)]), 8),
    "an inner layer rounds each node down": (pods(8, required="block", slices=[("rack", 4), (HOSTNAME, 2)]), 4),
    "an inner layer fills the fullest node first": (
        pods(4, slices=[("rack", 4), (HOSTNAME, 2)]),
        {"a-1-y": 2, "a-1-x": 2},
    ),
    "within a slice the fullest node comes first": (pods(5, slices=[("rack", 5)]), {"a-1-y": 2, "a-1-x": 3}),
}


@pytest.mark.parametrize(("pod_set", "expected"), PLACEMENTS.values(), ids=PLACEMENTS)
def test_one_pod_set(pod_set, expected):
    assert placed(cluster(UNEVEN), pod_set) == ({"main": expected} if isinstance(expected, dict) else expected)


def test_before_v0_15_unconstrained_pods_take_the_roomiest_node_first():
    assert placed(cluster(UNEVEN, version="0.14.8"), pods(5)) == {"main": {"a-1-x": 4, "a-2-y": 1}}


def test_a_later_pod_set_comes_on_top_and_kueue_does_not_go_back():
    snapshot = cluster(nodes(a_1_x=4, a_2_x=6))
    small, large = pods(2, name="small", required="rack"), pods(4, name="large", required="rack")
    assert placed(snapshot, small, large) == {"small": {"a-1-x": 2}, "large": {"a-2-x": 4}}
    assert placed(snapshot, small, large, pods(4, name="last", required="rack")) == 2


def test_a_leader_goes_with_its_workers_to_where_it_displaces_none():
    leader, workers = (pods(*size, name, required="rack", group="g") for *size, name in ((1, 1, "l"), (2, 4, "w")))
    snapshot = cluster(nodes(a_1_x=4, a_1_y=4, a_2_x=4, a_2_y=5))
    assert placed(snapshot, leader, workers) == {"l": {"a-2-y": 1}, "w": {"a-2-x": 1, "a-2-y": 1}}
    assert placed(cluster(nodes(a_1_x=4, a_1_y=4, a_2_x=1)), leader, workers) == 1


def test_without_a_hostname_level_a_rack_is_the_sum_of_its_nodes_whatever_their_taints():
    machines = [node("a-1-x", 3), node("a-1-y", 3, taints=(Taint("spot", "NoSchedule"),))]
    assert placed(cluster(machines, levels=LEVELS[:2]), pods(1, 5, required="rack")) == {"main": {"a/1": 1}}


UNUSABLE = {
    "cordoned": {"cordoned": True},
    "not ready": {"is_ready": False},
    "tainted": {"taints": (Taint("spot", "NoSchedule"),)},
    "without a free pod slot": {"pods": 1, "occupants": (Occupants({}),)},
    "taken by a pod that Kueue did not place": {"occupants": (Occupants({"gpu": 1}, is_leaving=True),)},
}


@pytest.mark.parametrize("state", UNUSABLE.values(), ids=UNUSABLE)
def test_a_node_has_no_room_if_it_is(state):
    assert placed(cluster([node("a-1-x", 8), node("a-1-y", 8, **state)]), pods(2, 8, required="rack")) == 1


def test_a_flavors_toleration_counts_and_a_placed_pod_is_counted_only_by_its_assignment():
    machines = [
        node("a-1-x", 8, taints=(Taint("spot", "NoSchedule"),), occupants=(Occupants({"gpu": 8}, by_topology=True),))
    ]
    flavor = FlavorConfigured("first", topology="fabric", tolerations=(Toleration("spot", "Exists"),))
    assert placed(cluster(machines, flavors=[flavor]), pods(1, 8)) == {"main": {"a-1-x": 1}}


@pytest.mark.parametrize(("version", "expected"), [("0.19.2", 0), ("0.17.8", {"main": {"a-1-x": 1}})])
def test_flavors_share_their_nodes_from_v0_18(version, expected):
    snapshot = cluster(nodes(a_1_x=8), [held("other", "a-1-x", 8, flavor="second", queue="theirs")], version=version)
    assert placed(snapshot, pods(1, 8)) == expected


@pytest.mark.parametrize("fair", [False, True])
def test_the_victim_is_the_one_in_the_way_although_quota_is_free(fair):
    holders = [held("low", "a-1-x", 2, 1), held("high", "a-1-y", 2, 900), held("mid", "a-2-x", 2, 50)]
    snapshot = cluster(nodes(a_1_x=8, a_1_y=8, a_2_x=8, a_2_y=8), holders, fair=fair)
    assert victims(snapshot, pods(2, 8, required="rack")) == {"mid"}
    assert victims(snapshot, pods(3, 8, required="rack")) == set()


@pytest.mark.parametrize(("version", "expected"), [("0.19.2", {"gpus", "cpus"}), ("0.14.8", set())])
def test_older_versions_that_lack_quota_contest_only_that_resource(version, expected):
    holders = [held("gpus", "a-1-x", 8), held("cpus", "a-1-x", {"cpu": 60})]
    assert victims(cluster(nodes(a_1_x=8), holders, gpus=8, version=version), pods(1, 8, cpu=32)) == expected


def test_pods_without_a_place_go_on_to_the_next_flavor():
    flavors = [FlavorConfigured(name, {"block": name}, topology="fabric") for name in "ab"]
    snapshot = cluster(nodes(a_1_x=4, b_1_x=8), flavors=flavors)
    assert decide(snapshot, demand(snapshot, pods(1, 8))).mode == Mode.NO_FIT
    assert decide_in_the_end(snapshot, demand(snapshot, pods(1, 8))).assignment.request == {("b", "gpu"): 8}


@pytest.mark.parametrize(("version", "turn", "place"), [("0.19.2", "admitted", "a-1-y"), ("0.16.0", "skipped", None)])
def test_a_head_whose_place_an_earlier_one_took(version, turn, place):
    snapshot = cluster(nodes(a_1_x=8, a_1_y=8), version=version)
    turns = Turns(snapshot)
    taken = [turns.take(decide(snapshot, demand(snapshot, pods(1, 8), queue=queue)))[1] for queue in ("ours", "theirs")]
    assert taken == ["admitted", turn]
    assert counted(turns.places.get("theirs", ())) == ({"main": {place: 1}} if place else {})


SERVICE, DAEMON = (Occupants({"gpu": 1}),), (Occupants({"gpu": 1}, is_daemon=True),)
RELIEFS = {
    "one workload": ({}, [held("one", "a-1-y", 1)], ("one-workload-ends",)),
    "two workloads": ({}, [held("one", "a-1-y", 1), held("two", "a-1-x", 1)], ("workloads-end",)),
    "an evicted workload": ({}, [held("one", "a-1-y", 1)._replace(evicted=True)], ("evicted-leave",)),
    "a service": ({"occupants": SERVICE}, [], ("other-pods-leave",)),
    "both": ({"occupants": SERVICE}, [held("one", "a-1-x", 1)], ("workloads-and-pods-leave",)),
    "a cordon": ({"cordoned": True}, [], ("nodes-recover",)),
    "a daemon, which stays": ({"occupants": DAEMON}, [], ()),
}


@pytest.mark.parametrize(("state", "holders", "reliefs"), RELIEFS.values(), ids=RELIEFS)
def test_what_is_in_the_way(state, holders, reliefs):
    snapshot = cluster([node("a-1-x", 8), node("a-1-y", 8, **state)], holders)
    crowded = no_room(snapshot, decide(snapshot, demand(snapshot, pods(2, 8, required="rack"))).assignment.to_place)
    assert (crowded.reliefs, crowded.at_best is None) == (reliefs, bool(reliefs))


@pytest.mark.parametrize(("asked", "room"), [({"required": "rack"}, 0), ({"preferred": "rack"}, 1)])
def test_a_replacement_keeps_to_the_required_domain(asked, room):
    snapshot = cluster(nodes(a_1_x=8, a_2_x=8), [held("job", "a-1-x", 8)])
    (to_place,) = decide(snapshot, demand(snapshot, pods(2, 8, **asked))).assignment.to_place
    place = Place("main", "first", True, {"gpu": 8}, ((("a-1-x",), 1), (("a-1-y",), 1)))
    assert vacancy(snapshot.room, to_place, place, "a-1-y")[:2] == (1, room)


UNKNOWN = {
    "no nodes": (cluster([]), pods(1)),
    "no Topology": (cluster(UNEVEN, levels=()), pods(1)),
    "an old version": (cluster(UNEVEN, version="0.10.1"), pods(1)),
    "an admission check": (cluster(UNEVEN, checks=("provisioning",)), pods(1)),
    "slices above the required level": (cluster(UNEVEN), pods(2, required="rack", slices=[("block", 2)])),
}


@pytest.mark.parametrize(("snapshot", "pod_set"), UNKNOWN.values(), ids=UNKNOWN)
def test_placement_is_unknown_with(snapshot, pod_set):
    assert is_placement_unknown(snapshot, demand(snapshot, pod_set))
    assert not is_placement_unknown(cluster(UNEVEN), demand(cluster(UNEVEN), pods(1)))


@pytest.mark.parametrize("seed", range(10))
def test_any_placement_is_whole_fits_and_keeps_to_what_was_asked(seed):
    chance, places_found = Random(seed), 0
    for _ in range(40):
        gpus = {f"{block}-{rack}-{name}": chance.randrange(9) for block in "ab" for rack in "12" for name in "xyz"}
        asked = chance.choice([{"required": "block"}, {"required": "rack"}, {"preferred": "rack"}, {}])
        slices = chance.choice([[], [("rack", 2)], [(HOSTNAME, 2)], [("rack", 4), (HOSTNAME, 2)]])
        pod_sets = [pods(4 * chance.randint(1, 3), chance.randint(1, 3), slices=slices, group="g", **asked)]
        pod_sets += chance.choice([[], [pods(1, chance.randrange(6), "leader", group="g", **asked)]])
        places = placed(cluster(nodes(**gpus)), *pod_sets)
        if isinstance(places, int):
            continue
        places_found += 1
        assert [sum(places[pod_set.name].values()) for pod_set in pod_sets] == [pod_set.count for pod_set in pod_sets]
        for name, amount in gpus.items():
            assert sum(places[pod_set.name].get(name, 0) * pod_set.requests["gpu"] for pod_set in pod_sets) <= amount
        width = {"block": 1, "rack": 3, HOSTNAME: 5}
        if "required" in asked:
            assert len({name[: width[asked["required"]]] for leaves in places.values() for name in leaves}) == 1
        for level, size in slices:
            by_domain = Counter(name[: width[level]] for name in Counter(places["main"]).elements())
            assert all(count % size == 0 for count in by_domain.values())
    assert places_found
