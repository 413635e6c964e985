"""Writes the rows of each PodGroup and its pods, and what can be inferred of each eviction."""

import json

from ...events.cached import cached_property
from ...events.event import standing
from ...events.facts.cluster import PodJoined
from ...events.facts.volcano import EvictionAnnounced, GroupSubmitted
from ..erased import ErasedHistory
from ..moment import Moment
from ..projection import Projection
from ..schema import VERDICTS, WORKLOADS
from .evidence import SECONDS_AFTER
from .fold import Fold
from .history import VolcanoHistory
from .pods import Pod
from .steps import membership_in, steps_of
from .sweep import SnapshotSweep
from .tables import MEMBERS, PIPELINED, POD_ROWS, MemberRow
from .verdicts import infer


class VolcanoProjection(Projection):
    """The key is a PodGroup's namespace and name, by which pods refer to it."""

    @cached_property
    def _history(self) -> VolcanoHistory:
        return VolcanoHistory(self.db, self.stream)

    def key_of(self, uid: str) -> str | None:
        for event in standing(self.events_of(uid)):
            fact, membership = event.fact, membership_in(event)
            if isinstance(fact, GroupSubmitted):
                key = f"{fact.identity.namespace}/{fact.identity.name}"
            elif isinstance(fact, PodJoined) and membership:
                key = f"{fact.identity.namespace}/{membership.workload}"
            else:
                continue
            self.tables.insert(MEMBERS, [MemberRow(key, uid)])
            return key
        return None

    def fold(self, key: str) -> None:
        members = self._members(key)
        objects = [self.events_of(uid) for uid in members]
        namespaces = self._history.cluster_objects.namespaces_named(key.partition("/")[0])
        steps = steps_of(objects, self.clock)
        fold = Fold(key, steps, self._announced_action, [namespace.from_time for namespace in namespaces])

        last = max((step.event for step in steps), key=lambda event: (event.resource_version, event.ordinal))
        setup = self._history.settings.at(Moment.after(last.resource_version, last.time))
        self.forget(key)  # That stood in for a PodGroup that had not been seen yet.
        for rows in fold.workloads(setup.priority):
            self.write(rows)
        self.tables.insert(POD_ROWS, (pod.as_row() for pod in fold.pods.values()))
        for uid in members:
            self.tables.query(f"DELETE FROM {PIPELINED.name} WHERE stream = :stream AND uid = :uid", uid=uid)
        self.tables.insert(PIPELINED, (row for pod in fold.pods.values() for row in pod.pipelined))

    def objects_of(self, workload_uids: set[str]) -> set[str]:
        """The PodGroups of one name go together or not at all."""
        keys = {row.uid: f"{row.namespace}/{row.name}" for row in self.tables.select(WORKLOADS, "w")}
        kept = {key for uid, key in keys.items() if uid not in workload_uids}
        return {member for key in set(keys.values()) - kept for member in self._members(key)}

    def workloads_from(self, uids: list[str]) -> list[str]:
        """A key stands in for a PodGroup of which only pods were seen."""
        members = self.tables.select(
            MEMBERS, "m", "AND uid IN (SELECT value FROM json_each(:uids))", uids=json.dumps(uids)
        )
        return [*uids, *{member.key for member in members}]

    def judge(self, since: int, version: int) -> None:
        """The clue to a claimant usually arrives after its victim."""
        touched_members = f"SELECT uid FROM {MEMBERS.name} WHERE stream = :stream AND key IN touched"
        due = f"""
            SELECT id FROM model_evictions WHERE stream = :stream AND uid IN touched
            UNION SELECT id FROM model_evictions WHERE stream = :stream AND uid IN ({touched_members})
            UNION SELECT id FROM model_evictions WHERE stream = :stream AND time >= :since"""
        update = """
            UPDATE model_evictions SET preemptor_uid = :preemptor_uid, priority = :priority
            WHERE stream = :stream AND uid = :uid AND id = :id"""
        erased, sweep = ErasedHistory(self.log, self.stream), SnapshotSweep(self._history)
        unsettled = 2 * SECONDS_AFTER
        for row in self.to_judge_now(self.tables.column(due, since=since - unsettled), unsettled):
            verdict, preemptor_uid, priority = infer(self._history, row, erased, sweep)
            self.tables.insert(VERDICTS, [verdict])
            self.tables.query(update, uid=row.uid, id=row.id, preemptor_uid=preemptor_uid, priority=priority)

    def _members(self, key: str) -> list[str]:
        return [member.uid for member in self.tables.select(MEMBERS, "m", "AND key = :key", key=key)]

    def _announced_action(self, pod: Pod) -> str | None:
        """An Event in another namespace says nothing about this pod, whatever it names."""
        for event in self.announced(pod.uid):
            if isinstance(event.fact, EvictionAnnounced) and event.fact.namespace in (None, pod.identity.namespace):
                return event.fact.action
        return None
