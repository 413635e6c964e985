"""Which rule let a pod be evicted, and for whom it may have been. The API names nobody."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ...events.facts.values import Amounts
from ..terms import Verdict
from .groups import PodGroup, comparable
from .setup import Setup
from .snapshot import Account, Snapshot

PREEMPT, RECLAIM = "preempt", "reclaim"
PREEMPTING_ACTIONS = (PREEMPT, RECLAIM, "gangpreempt", "gangreclaim")
Chooser = Literal["gang", "quota", "gang-then-quota", "gang-and-quota"]
Standing = Literal["above-deserved", "within-deserved", "within-guarantee", "nothing-deserved"]
Obstacle = Literal[
    "seen-afterwards", "pruned", "queues-not-recorded", "unknown-reason", "preemptor-unknown", "rule-not-found"
]


class PodGroupRef(NamedTuple):
    """The PodGroup of a victim, or of a pod that waited."""

    uid: str
    queue: str
    priority: int | None


class Nomination(NamedTuple):
    """A waiting pod that names the victim's node. It does so once, however often it evicts there."""

    group: PodGroupRef
    is_fresh: bool


def could_have(action: str | None, victim: PodGroupRef, claimant: PodGroupRef) -> bool:
    if claimant.queue != victim.queue:
        return action != PREEMPT
    is_known = victim.priority is not None and claimant.priority is not None
    outranks = not is_known or (claimant.priority or 0) > (victim.priority or 0)
    return action != RECLAIM and (outranks or claimant.uid == victim.uid)


def claimants(action: str | None, victim: PodGroupRef, clues: Iterable[Nomination]) -> list[PodGroupRef]:
    """The likeliest first."""
    fitting = sorted((c for c in clues if could_have(action, victim, c.group)), key=lambda clue: not clue.is_fresh)
    return list(dict.fromkeys(clue.group for clue in fitting))


def derived_action(victim: PodGroupRef, sides: Iterable[PodGroupRef]) -> str | None:
    actions = {PREEMPT if side.queue == victim.queue else RECLAIM for side in sides}
    return actions.pop() if len(actions) == 1 else None


def chooser(setup: Setup, group: PodGroup, victims: int) -> Chooser | None:
    """Which plugin offered this many of a job's pods to reclaim. The first tier that offers any decides."""
    tiers = setup.tiers("enableReclaimable")
    gang = next((index for index, tier in enumerate(tiers) if "gang" in tier), len(tiers))
    quota = next((index for index, tier in enumerate(tiers) if setup.quota_plugin in tier), len(tiers))
    spare = group.ready - group.min_member
    if not setup.options_given or min(gang, quota) == len(tiers):
        return None
    if gang >= quota:
        return "quota" if spare < victims or gang == len(tiers) else "gang-and-quota" if gang == quota else None
    return "gang" if spare >= victims else "gang-then-quota" if spare > 0 else "quota"


def standing(account: Account, held: Amounts) -> Standing:
    """A queue's allocation against its own quota, in the resources that a victim held."""
    named = {name: amount for name, amount in comparable(held).items() if account.deserved[name]}
    if not named:
        return "nothing-deserved"
    if account.above_deserved(named):
        return "above-deserved"
    is_guaranteed = all(account.allocated[name] <= account.guarantee[name] for name in named)
    return "within-guarantee" if is_guaranteed else "within-deserved"


def below_guarantee(account: Account, held: Amounts) -> list[str]:
    """The resources in which taking this leaves the queue less than it is guaranteed."""
    return [name for name, each in comparable(held).items() if account.allocated[name] - each < account.guarantee[name]]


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
    by_quota = standing(account, held) in ("above-deserved", "nothing-deserved") and not below_guarantee(account, held)
    is_allowed = account.spec.reclaimable and (by_quota or chooser(snapshot.setup, group, 1) == "gang")
    return ("consistent", None) if is_allowed else ("unverifiable", "rule-not-found")
