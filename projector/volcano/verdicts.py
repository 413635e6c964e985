"""Infers for whom a pod was evicted, and whether the rules allow it. Volcano itself names nobody."""

from typing import NamedTuple

from msgspec import json

from ...rules.volcano.evicting import PodGroupRef, derived_action, judge
from ..erased import ErasedHistory, unverifiable
from ..rows import EvictionRow, VerdictRow
from .evidence import SECONDS_AFTER, Evidence
from .history import VolcanoHistory
from .sweep import SnapshotSweep


class Inference(NamedTuple):
    verdict: VerdictRow
    preemptor_uid: str | None
    victim_priority: int | None


class _Suspects(NamedTuple):
    named: list[PodGroupRef]  # by a nomination
    possible: list[PodGroupRef]  # all that it may have been for


def infer(history: VolcanoHistory, eviction: EvictionRow, erased: ErasedHistory, sweep: SnapshotSweep) -> Inference:
    evidence = Evidence(history, eviction, sweep)
    victim = evidence.victim
    account = evidence.snapshot.accounts.get(victim.queue)
    verdict = VerdictRow(eviction.id, cohort=account.parent.name if account and account.parent else None)
    if eviction.reason != "Preempted":
        return Inference(verdict, None, victim.priority)

    # Whoever is left must not be blamed in place of a job that was erased.
    named, possible = _Suspects([], []) if erased.may_have_caused(eviction) else _suspects(history, eviction, evidence)
    preemptor = named[0] if len(named) == len(possible) == 1 else None
    if eviction.preemption_reason == "preempt":  # That action stays within one queue.
        queues = {victim.queue}
    else:
        queues = {group.queue for group in possible} if named else set[str]()
    verdict = verdict._replace(
        preemptor_queue=queues.pop() if len(queues) == 1 else None,
        preemptor_priority=preemptor.priority if preemptor else None,
        candidates=None if preemptor else json.encode([group.uid for group in possible]).decode(),
    )
    if erased.bears_on(eviction):
        verdict = unverifiable(verdict)
    else:
        verdict = _judged(verdict, history, eviction, evidence, has_claimant=bool(possible))
        verdict = erased.without_false_alarm(verdict, eviction.time)
    return Inference(verdict, preemptor.uid if preemptor else None, victim.priority)


def _judged(
    verdict: VerdictRow, history: VolcanoHistory, eviction: EvictionRow, evidence: Evidence, has_claimant: bool
) -> VerdictRow:
    if eviction.time < history.pruned_before:
        return verdict._replace(verdict="unverifiable", obstacle="pruned")
    victim = evidence.victim
    verdict = verdict._replace(derived_reason=derived_action(victim, evidence.claimants(None)))
    if evidence.group is None or eviction.reconstructed:
        return verdict._replace(verdict="unverifiable", obstacle="seen-afterwards")
    finding, obstacle = judge(
        evidence.snapshot, eviction.preemption_reason, evidence.group, evidence.held, has_claimant
    )
    return verdict._replace(verdict=finding, obstacle=obstacle)


def _suspects(history: VolcanoHistory, eviction: EvictionRow, evidence: Evidence) -> _Suspects:
    # Pruning keeps the suspects only of a victim that lived on.
    if eviction.time < history.pruned_before and not _lived_on(history, eviction.uid):
        return _Suspects([], [])
    named = evidence.claimants(eviction.preemption_reason)
    # An old nomination proves little while a fresh one may still come.
    is_fresh = any(nomination.is_fresh for nomination in evidence.nominations if nomination.group in named)
    if named and (is_fresh or history.now > eviction.time + SECONDS_AFTER):
        return _Suspects(named, named)
    return _Suspects(named, list(dict.fromkeys([*named, *evidence.starving()])))


def _lived_on(history: VolcanoHistory, uid: str) -> bool:
    return any(span.to_time >= history.pruned_before for span in history.spans.of(uid))
