"""Which of Volcano's rules offers a pod as a victim, and for whom. Each expected value is worked by hand."""

from collections import Counter

import pytest
from queuewhy.events.facts.configuration import SchedulerConfigured
from queuewhy.events.facts.volcano import Plugin, QueueSpecified, VolcanoOptions
from queuewhy.rules.volcano import evicting
from queuewhy.rules.volcano.accounts import Account
from queuewhy.rules.volcano.evicting import Nomination, PodGroupRef
from queuewhy.rules.volcano.groups import PodGroup
from queuewhy.rules.volcano.setup import Setup
from queuewhy.rules.volcano.snapshot import Snapshot

VICTIM = PodGroupRef("victim", "ours", priority=10)
LOWER, EQUAL, HIGHER = (PodGroupRef(f"priority-{priority}", "ours", priority) for priority in (9, 10, 11))
STRANGER = PodGroupRef("stranger", "theirs", priority=0)

GANG, CAPACITY = Plugin("gang"), Plugin("capacity")
GANG_FIRST = (GANG,), (CAPACITY,)


def table(columns, rows):
    return pytest.mark.parametrize(columns, rows.values(), ids=list(rows))


def configured(tiers, *queues):
    options = VolcanoOptions(actions=("allocate", "preempt", "reclaim"), tiers=tiers)
    return Setup([SchedulerConfigured("volcano", options=options), *queues])


def gang(pods, min_member, succeeded=0):
    """A running PodGroup in the queue "ours", with one GPU for each pod."""
    return PodGroup("ours", "Running", min_member, allocated={"pods": pods, "gpu": pods}, succeeded=succeeded)


def account(**amounts):
    return Account(QueueSpecified("ours"), **{name: Counter(amount) for name, amount in amounts.items()})


@table(
    "action, claimant, expected",
    {
        "preempt serves a higher priority in the queue": ("preempt", HIGHER, True),
        "preempt does not serve an equal priority": ("preempt", EQUAL, False),
        "preempt does not serve a lower priority": ("preempt", LOWER, False),
        "preempt serves the victim's own job": ("preempt", VICTIM, True),
        "preempt never crosses queues": ("preempt", STRANGER._replace(priority=99), False),
        "a priority that was not recorded rules nobody out": ("preempt", LOWER._replace(priority=None), True),
        "reclaim serves another queue, even at a lower priority": ("reclaim", STRANGER, True),
        "reclaim never stays in the queue": ("reclaim", HIGHER, False),
        "an unknown action may be reclaim": (None, STRANGER, True),
        "an unknown action may be preempt": (None, HIGHER, True),
        "an unknown action still needs the priority in the queue": (None, EQUAL, False),
    },
)
def test_for_whom_a_pod_can_be_evicted(action, claimant, expected):
    assert evicting.could_have(action, VICTIM, claimant) is expected


@table(
    "nominations, expected",
    {
        "a fresh nomination goes before an old one": (
            [Nomination(HIGHER, is_fresh=False), Nomination(STRANGER, is_fresh=True)],
            [STRANGER, HIGHER],
        ),
        "a job with several nominated pods counts once, by its freshest": (
            [
                Nomination(HIGHER, is_fresh=False),
                Nomination(STRANGER, is_fresh=False),
                Nomination(STRANGER, is_fresh=True),
            ],
            [STRANGER, HIGHER],
        ),
        "a job that could not evict the victim is left out, however fresh": (
            [Nomination(LOWER, is_fresh=True), Nomination(HIGHER, is_fresh=False)],
            [HIGHER],
        ),
    },
)
def test_the_likeliest_claimant_comes_first(nominations, expected):
    assert evicting.claimants(None, VICTIM, nominations, victims_on_node=2) == expected


OLD, FRESH = Nomination(HIGHER, is_fresh=False), Nomination(STRANGER, is_fresh=True)


@table(
    "nominations, victims, expected",
    {
        "a fresh nomination accounts for the only victim": ([OLD, FRESH], 1, [STRANGER]),
        "each pod of one job accounts for a victim": ([OLD, FRESH, FRESH], 2, [STRANGER]),
        "two fresh jobs cannot be told apart": ([FRESH, OLD._replace(is_fresh=True)], 2, [STRANGER, HIGHER]),
        "a gang that does not fit evicts nobody": (
            [OLD, FRESH._replace(gang_fits=False)],
            1,
            [HIGHER],
        ),
        "one that may not fit rules nobody out": (
            [OLD, FRESH._replace(gang_fits=None)],
            1,
            [HIGHER, STRANGER],
        ),
        "a job preempts its own pods although its gang does not fit": ([Nomination(VICTIM, True, False)], 1, [VICTIM]),
    },
)
def test_which_nominations_stand_for_evictions(nominations, victims, expected):
    assert evicting.claimants(None, VICTIM, nominations, victims) == expected


@table(
    "tiers, expected",
    {
        "gang wants the rest of minMember": (GANG_FIRST, 3),
        "without gang any eviction is carried out": (((CAPACITY,),), 0),
        "an earlier tier may overrule gang": (((Plugin("sla"),), (GANG,)), None),
    },
)
def test_how_many_pods_need_room(tiers, expected):
    assert evicting.pods_to_pipeline(configured(tiers), gang(2, min_member=5)) == expected


@table(
    "suspects, expected",
    {
        "all in the victim's queue": ([HIGHER, VICTIM], "preempt"),
        "all in other queues": ([STRANGER], "reclaim"),
        "some of each": ([HIGHER, STRANGER], None),
        "none at all": ([], None),
    },
)
def test_the_action_follows_from_the_suspects(suspects, expected):
    assert evicting.derived_action(VICTIM, suspects) == expected


@table(
    "tiers, group, victims, expected",
    {
        "an earlier gang offers all the pods above minMember": (GANG_FIRST, gang(5, min_member=3), 2, "gang"),
        "one pod more falls through to quota": (GANG_FIRST, gang(5, min_member=3), 3, "gang-then-quota"),
        "at minMember gang offers nothing, so quota decides": (GANG_FIRST, gang(3, min_member=3), 1, "quota"),
        "a succeeded pod counts towards minMember": (GANG_FIRST, gang(3, min_member=3, succeeded=1), 1, "gang"),
        "plugins of one tier both have to agree": (((GANG, CAPACITY),), gang(5, min_member=3), 2, "gang-and-quota"),
        "proportion is a quota plugin too": (
            ((GANG, Plugin("proportion")),),
            gang(5, min_member=3),
            2,
            "gang-and-quota",
        ),
        "without gang quota decides": (((CAPACITY,),), gang(5, min_member=3), 1, "quota"),
        "a gang that is switched off is not asked": (
            ((Plugin("gang", {"enableReclaimable": False}),), (CAPACITY,)),
            gang(5, min_member=3),
            1,
            "quota",
        ),
        "a later gang cannot have offered a pod at minMember": (
            ((CAPACITY,), (GANG,)),
            gang(3, min_member=3),
            1,
            "quota",
        ),
        "with a later gang a spare pod may be either's": (((CAPACITY,), (GANG,)), gang(5, min_member=3), 1, None),
        "gang alone offers no pod at minMember": (((GANG,),), gang(3, min_member=3), 1, None),
        "gang alone offers no more than the spare pods": (((GANG,),), gang(5, min_member=3), 3, None),
        "gang vetoes its tier's quota at minMember": (((GANG, CAPACITY),), gang(3, min_member=3), 1, None),
        "gang vetoes one pod more than the spare ones": (((GANG, CAPACITY),), gang(5, min_member=3), 3, None),
        "with neither plugin we cannot tell": (((Plugin("priority"),),), gang(5, min_member=3), 1, None),
    },
)
def test_which_plugin_offered_the_pods(tiers, group, victims, expected):
    assert evicting.chooser(configured(tiers), group, victims) == expected


def test_no_plugin_is_named_without_the_configuration():
    assert evicting.chooser(Setup([]), gang(5, min_member=3), victims=1) is None


@table(
    "queue, held, expected",
    {
        "one above deserved": (account(allocated={"gpu": 5}, deserved={"gpu": 4}), {"gpu": 2}, "above-deserved"),
        "exactly at deserved": (account(allocated={"gpu": 4}, deserved={"gpu": 4}), {"gpu": 2}, "within-deserved"),
        "exactly at the guarantee": (
            account(allocated={"gpu": 2}, deserved={"gpu": 4}, guarantee={"gpu": 2}),
            {"gpu": 1},
            "within-guarantee",
        ),
        "above the guarantee in one resource of two": (
            account(allocated={"gpu": 2, "cpu": 3}, deserved={"gpu": 4, "cpu": 4}, guarantee={"gpu": 2, "cpu": 2}),
            {"gpu": 1, "cpu": 1},
            "within-deserved",
        ),
        "above deserved in any one of the victim's resources is enough": (
            account(allocated={"gpu": 1, "cpu": 9}, deserved={"gpu": 4, "cpu": 8}),
            {"gpu": 1, "cpu": 1},
            "above-deserved",
        ),
        "an excess that the victim has no part in does not count": (
            account(allocated={"gpu": 9, "cpu": 1}, deserved={"gpu": 4, "cpu": 8}),
            {"gpu": 0, "cpu": 1},
            "within-deserved",
        ),
        "deserved names none of the victim's resources": (
            account(allocated={"gpu": 1}, deserved={"cpu": 8}),
            {"gpu": 1},
            "nothing-deserved",
        ),
        "the number of pods is no resource": (
            account(allocated={"gpu": 1, "pods": 9}, deserved={"gpu": 4, "pods": 2}),
            {"gpu": 1, "pods": 1},
            "within-deserved",
        ),
    },
)
def test_the_standing_of_the_victims_queue(queue, held, expected):
    assert evicting.standing(queue, held) == expected


@table(
    "queue, held, expected",
    {
        "it may end exactly at its guarantee": (account(allocated={"gpu": 6}, guarantee={"gpu": 4}), {"gpu": 2}, []),
        "it may not end below": (account(allocated={"gpu": 6}, guarantee={"gpu": 4}), {"gpu": 3}, ["gpu"]),
        "each resource is judged by itself": (
            account(allocated={"gpu": 6, "cpu": 8}, guarantee={"gpu": 4, "cpu": 8}),
            {"gpu": 1, "cpu": 1},
            ["cpu"],
        ),
    },
)
def test_what_the_queue_keeps_of_its_guarantee(queue, held, expected):
    assert evicting.below_guarantee(queue, held) == expected


CONSISTENT, NO_RULE = ("consistent", None), ("unverifiable", "rule-not-found")


# The queue holds the 4 GPUs of one job with 4 pods, and the victim is one of them.
@table(
    "queue, min_member, expected",
    {
        "quota breaks a gang above deserved": ({"deserved": {"gpu": 3}}, 4, CONSISTENT),
        "quota offers what the queue deserves none of": ({"deserved": {"cpu": 8}}, 4, CONSISTENT),
        "nothing offers a whole gang within deserved": ({"deserved": {"gpu": 4}}, 4, NO_RULE),
        "gang offers a spare pod even within the guarantee": ({"guarantee": {"gpu": 4}}, 3, CONSISTENT),
        "a queue that is not reclaimable loses nothing": ({"deserved": {"gpu": 1}, "reclaimable": False}, 3, NO_RULE),
    },
)
def test_the_verdict_on_a_reclaim(queue, min_member, expected):
    group = gang(4, min_member)
    snapshot = Snapshot(configured(GANG_FIRST, QueueSpecified("ours", **queue)), {"victim": group})
    assert evicting.judge(snapshot, "reclaim", group, {"gpu": 1}, has_claimant=False) == expected


# The queue is above its deserved 2 GPUs with 4, and is guaranteed those 2.
@table(
    "queue_name, action, gpus, has_claimant, expected",
    {
        "reclaim may leave exactly the guarantee": ("ours", "reclaim", 2, True, CONSISTENT),
        "reclaim may not cut into the guarantee": ("ours", "reclaim", 3, True, NO_RULE),
        "preempt ignores the guarantee": ("ours", "preempt", 3, True, CONSISTENT),
        "preempt needs a claimant": ("ours", "preempt", 1, False, ("unverifiable", "preemptor-unknown")),
        "another action is not judged": ("ours", "shuffle", 1, True, ("unverifiable", "unknown-reason")),
        "only another queue was recorded": ("theirs", "reclaim", 1, True, ("unverifiable", "queues-not-recorded")),
    },
)
def test_the_verdict_by_action(queue_name, action, gpus, has_claimant, expected):
    group = PodGroup("ours", "Running", min_member=2, allocated={"pods": 2, "gpu": 4})
    queue = QueueSpecified(queue_name, deserved={"gpu": 2}, guarantee={"gpu": 2})
    snapshot = Snapshot(configured(GANG_FIRST, queue), {"victim": group})
    assert evicting.judge(snapshot, action, group, {"gpu": gpus}, has_claimant) == expected


# The queue holds 4 GPUs and 8 cores. It deserves 2 GPUs, and the victim holds 1 GPU and no core.
@pytest.mark.parametrize(("guaranteed_cores", "expected"), [(8, CONSISTENT), (9, NO_RULE)])
def test_reclaim_needs_the_whole_guarantee_even_in_what_the_victim_does_not_hold(guaranteed_cores, expected):
    group = PodGroup("ours", "Running", min_member=4, allocated={"pods": 4, "gpu": 4, "cpu": 8})
    queue = QueueSpecified("ours", deserved={"gpu": 2, "cpu": 9}, guarantee={"cpu": guaranteed_cores})
    snapshot = Snapshot(configured(GANG_FIRST, queue), {"victim": group})
    assert evicting.judge(snapshot, "reclaim", group, {"gpu": 1}, has_claimant=True) == expected
