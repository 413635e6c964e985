"""An older version of a fact is lifted on reading, also where it is nested in another."""

import json

import pytest
from queuewhy.events import QueuewhyError
from queuewhy.events.event import read_fact, write_fact
from queuewhy.events.facts.base import FACT_TYPES, Value
from queuewhy.events.facts.cluster import Membership, PodJoined
from queuewhy.events.facts.kueue.workloads import PriorityChanged, TopologyRequest
from queuewhy.events.facts.upgrades import current_version, lifted
from queuewhy.events.facts.values import Identity

IDENTITY = {"namespace": "lab", "name": "llama", "created": 5}


def submitted(priority=None, **pod_set):
    size = {"pod_sets": [{"name": "main", "count": 1, "requests": {}, **pod_set}]}
    return json.dumps({"identity": IDENTITY, "terms": {}, "priority": priority or {}, "size": size})


@pytest.fixture
def renamed_priority(monkeypatch):
    """As if `priority` had been stored as `rank` until now. Gives the version that this makes."""
    version = 1 + max(map(current_version, FACT_TYPES.values()))
    monkeypatch.setattr(PriorityChanged, "upgrades", {version: lambda data: {"priority": data["rank"]}})
    current_version.cache_clear()
    yield version
    current_version.cache_clear()


@pytest.mark.parametrize("stored_version", [1, 3])
def test_an_upgrade_reaches_the_copy_in_another_fact(renamed_priority, stored_version):
    assert read_fact("workload.priority-changed", 1, '{"rank": 7}').priority == 7
    fact = read_fact("workload.submitted", stored_version, submitted({"rank": 7}))
    assert fact.priority.priority == 7
    assert write_fact(fact)[1] == renamed_priority
    assert read_fact(*write_fact(fact)) == fact


@pytest.mark.parametrize(
    ("stored", "request_"),
    [
        ("required example.com/rack", TopologyRequest(required="example.com/rack")),
        ("preferred example.com/rack", TopologyRequest(preferred="example.com/rack")),
        ("unconstrained", TopologyRequest(unconstrained=True)),
    ],
)
def test_a_topology_request_of_format_1(stored, request_):
    assert read_fact("workload.submitted", 1, submitted(topology=stored)).size.pod_sets[0].topology == request_
    resized = json.dumps(json.loads(submitted(topology=stored))["size"])
    assert read_fact("workload.resized", 1, resized).pod_sets[0].topology == request_


def test_a_pod_of_format_1():
    fact = read_fact("pod.joined", 1, json.dumps(IDENTITY | {"group": "web", "queue": "lab"}))
    assert fact == PodJoined(Identity("lab", "llama", 5), (Membership("volcano", "web", "lab"),))


class Leaf(Value, frozen=True):
    upgrades = {5: lambda data: {"size": data["size"] + 1}, 2: lambda data: {"size": data["size"] * 10}}
    size: int


class Tree(Value, frozen=True):
    upgrades = {4: lambda data: {"by_name": data["named"], "spare": data["spare"]}}
    by_name: dict[str, tuple[Leaf, ...]]
    spare: Leaf | None


@pytest.mark.parametrize(
    ("version", "key", "size"), [(1, "named", 31), (2, "named", 4), (4, "by_name", 4), (5, "by_name", 3)]
)
def test_upgrades_run_in_order_from_the_stored_version_through_any_container(version, key, size):
    stored = {key: {"a": [{"size": 3}]}, "spare": {"size": 3}}
    assert current_version(Tree) == 5
    assert lifted(stored, Tree, version) == {"by_name": {"a": [{"size": size}]}, "spare": {"size": size}}


def test_no_two_upgrades_share_a_version():
    """A second one under the same number would not raise the version of a fact that holds both."""
    classes, pending = set(), [Value]
    while pending:
        classes.add(found := pending.pop())
        pending += found.__subclasses__()
    versions = [
        v for each in classes if each.__module__.startswith("queuewhy.") for v in vars(each).get("upgrades", ())
    ]
    assert sorted(versions) == list(range(2, 2 + len(versions)))


@pytest.mark.parametrize(
    ("version", "data", "said"), [(99, "{}", "newer queuewhy"), (1, "{}", "damaged"), (1, "[]", "damaged")]
)
def test_what_cannot_be_lifted_is_named(version, data, said):
    with pytest.raises(QueuewhyError, match=said):
        read_fact("pod.joined", version, data)
