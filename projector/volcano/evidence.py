"""Gathers what was recorded around the eviction of a pod."""

from functools import cached_property

from ...events.facts.values import Amounts
from ...rules.volcano.evicting import Nomination, PodGroupRef, could_have
from ...rules.volcano.groups import PodGroup
from ...rules.volcano.snapshot import Snapshot
from ..rows import EvictionRow, unpack
from .history import VolcanoHistory

# A claimant's pod is updated at the end of the cycle, which may be before or after its victim's.
SECONDS_BEFORE, SECONDS_AFTER = 2, 3
_MOST_WAITING = 20


class Evidence:
    def __init__(self, history: VolcanoHistory, eviction: EvictionRow) -> None:
        self._history, self._eviction = history, eviction
        self.held: Amounts = {name: amount for (_, name), amount in unpack(eviction.held or "[]").items()}

    @cached_property
    def snapshot(self) -> Snapshot:
        """Before the first victim of its cycle was written."""
        row = self._eviction
        if row.reconstructed:
            return self._history.snapshot_at(row.time - 1)
        query = """
            SELECT version FROM model_evictions INDEXED BY model_evictions_by_time
            WHERE stream = ? AND time = ? AND NOT reconstructed ORDER BY version LIMIT 1"""
        firsts = (version for time in (row.time - 1, row.time) for (version,) in self._history.select(query, time))
        return self._history.snapshot(min(firsts) - 1, row.time)

    @cached_property
    def group(self) -> PodGroup | None:
        """A pod that was placed in the same cycle may be written after the first victim."""
        row = self._eviction
        later = None if row.reconstructed else self._history.group_at(row.uid, row.version - 1)
        return max(filter(None, (self.snapshot.groups.get(row.uid), later)), key=lambda each: each.ready, default=None)

    @cached_property
    def victim(self) -> PodGroupRef:
        return self.side(self._eviction.uid) or PodGroupRef(self._eviction.uid, self._eviction.queue or "", None)

    @cached_property
    def clues(self) -> list[Nomination]:
        """The pods that were waiting, and that named the victim's node then or just afterwards."""
        row = self._eviction
        query = """
            SELECT group_uid, n.time >= ?4 FROM model_nominations n CROSS JOIN model_pods p USING (stream, uid)
            WHERE n.stream = ?1 AND n.node = ?2 AND n.time <= ?5 AND waited_from < ?3 AND waited_until > ?3
                AND NOT EXISTS (SELECT 1 FROM model_nominations later WHERE later.stream = ?1 AND later.uid = n.uid
                                AND later.version > n.version AND later.time < ?4)
            ORDER BY n.version"""
        window = row.time - SECONDS_BEFORE, row.time + SECONDS_AFTER
        found = self._history.select(query, row.node, row.version, *window)
        return [Nomination(side, bool(is_fresh)) for uid, is_fresh in found if (side := self.side(uid))]

    def starving(self) -> list[PodGroupRef]:
        """With no clue, any job that was short of its gang and could have done it."""
        hungry = (uid for uid, each in self.snapshot.groups.items() if each.unbound and each.ready < each.min_member)
        sides = filter(None, (self.side(uid) for uid in sorted(hungry) if self.snapshot.groups[uid].phase != "Pending"))
        return [side for side in sides if could_have(self._eviction.preemption_reason, self.victim, side)][
            :_MOST_WAITING
        ]

    def side(self, uid: str) -> PodGroupRef | None:
        """A job can be created and evict within one cycle."""
        group = self.snapshot.groups.get(uid) or self._history.group_at(uid, self._eviction.version)
        return PodGroupRef(uid, group.queue, self.snapshot.setup.priority(group.priority_class)) if group else None
