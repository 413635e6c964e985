"""Which rule let a pod be evicted, and for whom it may have been.

Volcano's API names no preemptor. The claimant, the PodGroup for which the room was made, has to be inferred.
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from ...events.facts.values import Amounts
from ..terms import Verdict
from .accounts import Account
from .groups import PodGroup, comparable
from .setup import Setup
from .snapshot import Snapshot

PREEMPT, RECLAIM = "preempt", "reclaim"
PREEMPTING_ACTIONS = (PREEMPT, RECLAIM, "gangpreempt", "gangreclaim")
Chooser = Literal["gang", "quota", "gang-then-quota", "gang-and-quota"]
Standing = Literal["above-deserved", "within-deserved", "within-guarantee", "nothing-deserved"]
Obstacle = Literal[
    "seen-afterwards",
    "pruned",
    "namespace-erased",
    "queues-not-recorded",
    "unknown-reason",
    "preemptor-unknown",
    "rule-not-found",
]


class PodGroupRef(NamedTuple):
    """The PodGroup of a victim, or of a pod that waited."""

    uid: str
    queue: str
    priority: int | None  # None if its class was not recorded


class Nomination(NamedTuple):
    """A pod that ended the cycle waiting for room on the victim's node, which is also its `status.nominatedNodeName`.

    Volcano says both of a pod that has evicted there. But it never takes a nomination back or repeats it, and it makes
    one even for evictions that it rolled back. See `TaskSchedulingReason` in pkg/scheduler/api/job_info.go.
    """

    group: PodGroupRef
    is_fresh: bool  # It was nominated in the cycle of this eviction, or just afterwards.
    gang_fits: bool | None = True  # Room was found for as many of its job's pods as `pods_to_pipeline` demands.


def pods_to_pipeline(setup: Setup, group: PodGroup) -> int | None:
    """For how many pods room has to be found before any eviction for a job is carried out.

    Mirrors `pipelinedFn` in pkg/scheduler/plugins/gang/gang.go. None if an earlier tier may overrule that.
    """
    if not setup.plugin("gang"):
        return 0
    switches = "enableJobPipelined", "enableJobStarving"
    gang_decides = all("gang" in setup.tiers(switch)[0] for switch in switches)
    return group.min_member - group.ready if gang_decides else None


def could_have(action: str | None, victim: PodGroupRef, claimant: PodGroupRef) -> bool:
    """Whether this action could evict the victim for this claimant. An unknown action could be either.

    Reclaim works between queues, whatever the priorities. Preempt works within one, on a job of lower priority or on
    the claimant's own pods. See `preemptableFn` in pkg/scheduler/plugins/priority/priority.go.
    """
    if claimant.queue != victim.queue:
        return action != PREEMPT
    if action == RECLAIM:
        return False
    if claimant.uid == victim.uid or claimant.priority is None or victim.priority is None:
        return True
    return claimant.priority > victim.priority


def claimants(
    action: str | None, victim: PodGroupRef, nominations: Collection[Nomination], victims_on_node: int
) -> list[PodGroupRef]:
    """The nominated PodGroups that could have caused the eviction, the likeliest first.

    `Execute` in pkg/scheduler/actions/reclaim/reclaim.go rolls back the evictions for a gang that does not fit. So does
    preempt, except within one job. Every other fresh nomination stands for at least one of the node's victims. If that
    accounts for them all, no pod with an older nomination has evicted again.

    Which pod is bound to the node in the end proves nothing: the freed room goes to whoever is first in a later cycle.
    """
    fresh = [nomination for nomination in nominations if nomination.gang_fits and nomination.is_fresh]
    not_rolled_back = (
        nomination
        for nomination in nominations
        if nomination.gang_fits is not False or nomination.group.uid == victim.uid
    )
    possible = fresh if len(fresh) >= victims_on_node else [*fresh, *not_rolled_back]
    groups = dict.fromkeys(nomination.group for nomination in possible)
    return [group for group in groups if could_have(action, victim, group)]


def derived_action(victim: PodGroupRef, suspects: Iterable[PodGroupRef]) -> str | None:
    """The action that follows from the suspects' queues, if they all point to the same one."""
    actions = {PREEMPT if suspect.queue == victim.queue else RECLAIM for suspect in suspects}
    return actions.pop() if len(actions) == 1 else None


def chooser(setup: Setup, group: PodGroup, victims: int) -> Chooser | None:
    """Which plugin offered this many of a job's pods to reclaim. None if we cannot tell.

    The first tier that offers any pod decides, and later tiers are not asked. Gang offers the pods above `minMember`.
    So with gang in an earlier tier, those are taken whatever the quota says, and only then does quota break the gang.
    Mirrors `Reclaimable` in pkg/scheduler/framework/session_plugins.go.
    """
    tiers = setup.tiers("enableReclaimable")
    absent = len(tiers)
    gang_tier = next((index for index, tier in enumerate(tiers) if "gang" in tier), absent)
    quota_tier = next((index for index, tier in enumerate(tiers) if setup.quota_plugin in tier), absent)
    if not setup.options_given or gang_tier == quota_tier == absent:
        return None
    spare_pods = group.ready - group.min_member
    if gang_tier < quota_tier:
        if spare_pods >= victims:
            return "gang"
        if quota_tier == absent:
            return None
        return "gang-then-quota" if spare_pods > 0 else "quota"
    if gang_tier == quota_tier:  # Both have to offer a pod.
        return "gang-and-quota" if spare_pods >= victims else None
    return "quota" if gang_tier == absent or spare_pods < victims else None


def standing(account: Account, held: Amounts) -> Standing:
    """A queue's allocation against its own quota, in the resources that a victim `held`.

    The capacity plugin offers a victim whose queue is above deserved, or deserves none of its resources.
    Mirrors `isImmediateVictim` and `checkDeservedExceedance` in pkg/scheduler/plugins/capacity/capacity.go.
    """
    with_deserved = {resource: amount for resource, amount in comparable(held).items() if account.deserved[resource]}
    if not with_deserved:
        return "nothing-deserved"
    if account.above_deserved(with_deserved):
        return "above-deserved"
    if all(account.allocated[resource] <= account.guarantee[resource] for resource in with_deserved):
        return "within-guarantee"
    return "within-deserved"


def below_guarantee(account: Account, held: Amounts) -> list[str]:
    """The resources in which the queue has less than its guarantee once a victim that `held` this has gone.

    Mirrors `checkGuaranteeConstraint` in pkg/scheduler/plugins/capacity/capacity.go.
    """
    return [
        resource
        for resource, amount in comparable(held).items()
        if account.allocated[resource] - amount < account.guarantee[resource]
    ]


def judge(
    snapshot: Snapshot, action: str | None, group: PodGroup, held: Amounts, has_claimant: bool
) -> tuple[Verdict, Obstacle | None]:
    """Which node Volcano tries first is not known, so a choice is never reproduced, and never contradicted."""
    account = snapshot.accounts.get(group.queue)
    if account is None:
        return "unverifiable", "queues-not-recorded"
    if action == PREEMPT:
        return ("consistent", None) if has_claimant else ("unverifiable", "preemptor-unknown")
    if action != RECLAIM:
        return "unverifiable", "unknown-reason"
    is_over_quota = standing(account, held) in ("above-deserved", "nothing-deserved")
    # The queue has to keep its whole guarantee, even in what the victim does not hold.
    guarantee = comparable(account.guarantee)
    keeps_guarantee = all(account.allocated[name] - held.get(name, 0) >= guarantee[name] for name in guarantee)
    quota_offers_it = is_over_quota and keeps_guarantee
    if account.spec.reclaimable and (quota_offers_it or chooser(snapshot.setup, group, victims=1) == "gang"):
        return "consistent", None
    return "unverifiable", "rule-not-found"
