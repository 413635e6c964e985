"""Writes the rows of each PodGroup and its pods, and what can be inferred of each eviction."""

from functools import cached_property

from msgspec import json

from ...events.volcano_facts import EvictionAnnounced, GroupSubmitted, PodJoined
from ...rules.volcano.evicting import claimants, derived_action, judge
from ..projection import Projection
from ..rows import EvictionRow, VerdictRow
from .evidence import SECONDS_AFTER, Evidence
from .history import VolcanoHistory
from .story import Fold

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
        books, victim, action = evidence.books, evidence.victim, row.preemption_reason
        account = books.accounts.get(victim.queue)
        verdict, preemptor = VerdictRow(row.id, account.parent.name if account and account.parent else None), None
        if row.reason == "Preempted":
            clues = evidence.clues()
            named = claimants(action, victim, clues)
            # An old nomination proves little while a fresh one may still come.
            is_early = self._history.now <= row.time + SECONDS_AFTER and not any(
                c.is_fresh for c in clues if c.side in named
            )
            sides = list(dict.fromkeys([*named, *evidence.starving()])) if is_early or not named else named
            preemptor = named[0] if len(named) == len(sides) == 1 else None
            queues = {victim.queue} if action == "preempt" else {side.queue for side in sides if named}
            is_seen = evidence.group is not None and not row.reconstructed
            is_pruned = row.time < self._history.pruned_before
            judged = (
                ("unverifiable", "pruned")
                if is_pruned
                else (
                    judge(books, action, evidence.group, evidence.held, bool(sides))
                    if evidence.group and is_seen
                    else None
                )
            )
            verdict = verdict._replace(
                preemptor_queue=queues.pop() if len(queues) == 1 else None,
                preemptor_priority=preemptor and preemptor.priority,
                verdict=judged[0] if judged else "unverifiable",
                obstacle=judged[1] if judged else "seen-afterwards",
                derived_reason=derived_action(victim, claimants(None, victim, clues)),
                candidates=None if preemptor else json.encode([side.uid for side in sides]).decode(),
            )
        self.insert("verdicts", [verdict])
        query = (
            "UPDATE model_evictions SET preemptor_uid = ?4, priority = ?5 WHERE stream = ?1 AND uid = ?2 AND id = ?3"
        )
        self.execute(query, row.uid, row.id, preemptor and preemptor.uid, victim.priority)

    def _action(self, pod_uid: str) -> str | None:
        said = (event.fact for event in self.announced(pod_uid))
        return next((fact.action for fact in said if isinstance(fact, EvictionAnnounced)), None)


PROJECTION = VolcanoProjection
