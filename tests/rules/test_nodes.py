"""Which nodes a pod can use, worked by hand from Kubernetes' rules."""

import pytest
from queuewhy.events.facts.cluster import PodConstrained, Taint
from queuewhy.events.facts.values import Requirement, Toleration
from queuewhy.rules.nodes import Node, Occupants, exclusion, lacking

SPOT = Taint("spot", "NoSchedule", "yes")
IN_WEST, HAS_DISK = Requirement("zone", "In", ("west",)), Requirement("disk", "Exists")
CASES = {
    "a selector that matches": ({"node_selector": {"zone": "east"}}, {}, None),
    "a selector that does not": ({"node_selector": {"zone": "west"}}, {}, ("selector", "zone=west")),
    "labels that were not recorded exclude nothing": ({"node_selector": {"zone": "west"}}, {"labels": None}, None),
    "one term of an affinity is enough": ({"affinity": ((IN_WEST,), (HAS_DISK,))}, {"labels": {"disk": ""}}, None),
    "a term has to hold in full": (
        {"affinity": ((HAS_DISK, IN_WEST),)},
        {"labels": {"disk": ""}},
        ("selector", "zone In (west)"),
    ),
    "a taint": ({}, {"taints": (SPOT,)}, ("taint", "spot=yes")),
    "a tolerated taint": ({"tolerations": (Toleration("spot", value="yes"),)}, {"taints": (SPOT,)}, None),
    "a toleration of another effect": (
        {"tolerations": (Toleration("spot", "Exists", effect="NoExecute"),)},
        {"taints": (SPOT,)},
        ("taint", "spot=yes"),
    ),
    "a taint that is only a preference": ({}, {"taints": (Taint("spot", "PreferNoSchedule"),)}, None),
    "a cordon": ({}, {"cordoned": True}, ("cordoned", "")),
    "a pod that tolerates everything": ({"tolerations": (Toleration(operator="Exists"),)}, {"cordoned": True}, None),
    "the taint of a node that is not wanted": (
        {"node_selector": {"zone": "west"}},
        {"taints": (SPOT,)},
        ("selector", "zone=west"),
    ),
}


@pytest.mark.parametrize(("pod", "node", "expected"), CASES.values(), ids=CASES)
def test_what_keeps_a_pod_off_a_node(pod, node, expected):
    assert exclusion(PodConstrained(**pod), Node("node", {}, **{"labels": {"zone": "east"}} | node)) == expected


def test_every_pod_takes_room_until_it_has_gone():
    occupants = Occupants({"gpu": 2}, pod_count=2), Occupants({"gpu": 3}, is_leaving=True)
    node = Node("node", {"gpu": 8, "pods": 3}, occupants=occupants)
    assert node.free() == {"gpu": 1, "pods": 0}
    assert lacking({"gpu": 2, "cpu": 0}, node.free()) == ["gpu", "pods"]
    assert lacking({"gpu": 4}, node.free(lambda pods: not pods.is_leaving)) == []
