"""Writes the rows of each PodGroup and its pods, and what can be inferred of each eviction."""

from functools import cached_property

from msgspec import json

from ...events.facts.volcano import EvictionAnnounced, GroupSubmitted, PodJoined
from ...rules.volcano.evicting import PodGroupRef, claimants, derived_action, judge
from ..projection import Projection
from ..rows import EvictionRow, VerdictRow
from .evidence import SECONDS_AFTER, Evidence
from .fold import Fold
from .history import VolcanoHistory

_MEMBERS = "SELECT uid FROM model_members WHERE stream = ?1 AND key"


class VolcanoProjection(Projection):
    """A story is that of a PodGroup's namespace and name, by which pods refer to it."""

    @cached_property
    def _history(self) -> VolcanoHistory:
        return VolcanoHistory(self.db, self.stream)

    def key_of(self, uid: str) -> str | None:
        match next((event.fact for event in self.events_of(uid)), None):
            case GroupSubmitted(identity=identity):
                key = f"{identity.namespace}/{identity.name}"
            case PodJoined() as pod:
                key = f"{pod.namespace}/{pod.group}"
            case _:
                return None
        self.insert("members", [(key, uid)])
        return key

    def fold(self, key: str) -> None:
        objects = [self.events_of(uid) for (uid,) in self.execute(f"{_MEMBERS} = ?2", key)]
        fold = Fold(key, objects, self.clock, self._action)
        last = max((events[-1] for events in objects), key=lambda event: event.resource_version)
        self.forget(key)  # That stood in for a PodGroup that had not been seen yet.
        self.execute(f"DELETE FROM model_nominations WHERE stream = ?1 AND uid IN ({_MEMBERS} = ?2)", key)
        for story in fold.stories(self._history.settings.at(last.resource_version, last.time).priority):
            self.write(story)
        self.insert("pods", list(fold.pods()))
        self.insert("nominations", fold.nominations)

    def objects_of(self, workloads: set[str]) -> set[str]:
        stories = self.execute("SELECT uid, namespace || '/' || name FROM model_workloads WHERE stream = ?")
        over = {key for uid, key in stories if uid in workloads} - {key for uid, key in stories if uid not in workloads}
        return {uid for key in over for (uid,) in self.execute(f"{_MEMBERS} = ?2", key)}

    def judge(self, since: int, version: int) -> None:
        """The clue to a claimant usually arrives after its victim."""
        where = f"uid IN touched OR uid IN ({_MEMBERS} IN touched) OR time >= ?2"
        for row in self._history.evictions(where, since - 2 * SECONDS_AFTER):
            self._judge(row)

    def _judge(self, row: EvictionRow) -> None:
        evidence = Evidence(self._history, row)
        snapshot, victim, action = evidence.snapshot, evidence.victim, row.preemption_reason
        account = snapshot.accounts.get(victim.queue)
        verdict, preemptor = VerdictRow(row.id, account.parent.name if account and account.parent else None), None
        if row.reason == "Preempted":
            is_pruned = row.time < self._history.pruned_before
            named, sides = ([], []) if is_pruned and not self._lived_on(row.uid) else self._suspects(row, evidence)
            preemptor = named[0] if len(named) == len(sides) == 1 else None
            queues = {victim.queue} if action == "preempt" else {side.queue for side in sides if named}
            found, obstacle, derived = "unverifiable", "pruned" if is_pruned else "seen-afterwards", None
            if not is_pruned:
                derived = derived_action(victim, claimants(None, victim, evidence.clues))
                if evidence.group and not row.reconstructed:
                    found, obstacle = judge(snapshot, action, evidence.group, evidence.held, bool(sides))
            verdict = verdict._replace(
                preemptor_queue=queues.pop() if len(queues) == 1 else None,
                preemptor_priority=preemptor and preemptor.priority,
                verdict=found,
                obstacle=obstacle,
                derived_reason=derived,
                candidates=None if preemptor else json.encode([side.uid for side in sides]).decode(),
            )
        self.insert("verdicts", [verdict])
        query = (
            "UPDATE model_evictions SET preemptor_uid = ?4, priority = ?5 WHERE stream = ?1 AND uid = ?2 AND id = ?3"
        )
        self.execute(query, row.uid, row.id, preemptor and preemptor.uid, victim.priority)

    def _suspects(self, row: EvictionRow, evidence: Evidence) -> tuple[list[PodGroupRef], list[PodGroupRef]]:
        """Those that a clue names, and all that it may have been for."""
        named = claimants(row.preemption_reason, evidence.victim, evidence.clues)
        # An old nomination proves little while a fresh one may still come.
        is_fresh = any(clue.is_fresh for clue in evidence.clues if clue.group in named)
        is_settled = named and (is_fresh or self._history.now > row.time + SECONDS_AFTER)
        return named, named if is_settled else list(dict.fromkeys([*named, *evidence.starving()]))

    def _lived_on(self, uid: str) -> bool:
        """Pruning keeps the suspects only of these."""
        return any(span.to_time >= self._history.pruned_before for span in self._history.spans_of(uid))

    def _action(self, pod_uid: str) -> str | None:
        said = (event.fact for event in self.announced(pod_uid))
        return next((fact.action for fact in said if isinstance(fact, EvictionAnnounced)), None)


PROJECTION = VolcanoProjection
