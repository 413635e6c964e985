"""Gathers what was recorded around the eviction of a pod."""

from ...events.cached import cached_property
from ...events.facts.values import Amounts
from ...rules.volcano.evicting import Nomination, PodGroupRef, claimants, could_have, pods_to_pipeline
from ...rules.volcano.groups import PodGroup
from ...rules.volcano.snapshot import Snapshot
from ..moment import Moment
from ..rows import EvictionRow, unpack
from .history import CycleEnd, VolcanoHistory
from .sweep import SnapshotSweep

SECONDS_AFTER = 3  # how long after an eviction its cycle is taken to have ended
_MOST_STARVING = 20


class Evidence:
    def __init__(self, history: VolcanoHistory, eviction: EvictionRow, sweep: SnapshotSweep | None = None) -> None:
        self._history, self._eviction = history, eviction
        self._snapshot_at = sweep.at if sweep else history.snapshot_at
        self.held: Amounts = {resource: amount for (_, resource), amount in unpack(eviction.held or "[]").items()}

    @cached_property
    def snapshot(self) -> Snapshot:
        """Before the first victim of its cycle was written."""
        eviction = self._eviction
        if eviction.reconstructed:
            return self._snapshot_at(Moment.at(eviction.time - 1))
        first_version = self._history.first_eviction_of_cycle(eviction.time)
        return self._snapshot_at(Moment.after(first_version - 1, eviction.time))

    @cached_property
    def group(self) -> PodGroup | None:
        """The victim's. A pod that was placed in the same cycle may be written after the first victim."""
        eviction = self._eviction
        at_cycle_start = self.snapshot.groups.get(eviction.uid)
        just_before = None if eviction.reconstructed else self._history.group_at(eviction.uid, eviction.version - 1)
        return max(filter(None, (at_cycle_start, just_before)), key=lambda group: group.ready, default=None)

    @cached_property
    def victim(self) -> PodGroupRef:
        return self.side(self._eviction.uid) or PodGroupRef(self._eviction.uid, self._eviction.queue or "", None)

    @cached_property
    def nominations(self) -> list[Nomination]:
        """Of the pods that may have ended the cycle pipelined on the victim's node, and nominated for it."""
        eviction = self._eviction
        cycle = CycleEnd(eviction.version, eviction.time, eviction.time + SECONDS_AFTER)
        nominated = self._history.nominated_for(eviction.node, cycle)
        gang_fits = {uid: self._gang_fits(uid, cycle) for uid in {uid for uid, _ in nominated}}
        return [
            Nomination(group, is_fresh=time >= eviction.time, gang_fits=gang_fits[uid])
            for uid, time in nominated
            if (group := self.side(uid))
        ]

    def claimants(self, action: str | None) -> list[PodGroupRef]:
        eviction = self._eviction
        victims = self._history.victims_on(eviction.node, eviction.time - 1, eviction.time + SECONDS_AFTER)
        return claimants(action, self.victim, self.nominations, victims)

    def starving(self) -> list[PodGroupRef]:
        """With no nomination, any job that was short of its gang and could have done it."""
        short_of_gang = (
            uid
            for uid, group in self.snapshot.groups.items()
            if group.unbound and group.ready < group.min_member and group.phase != "Pending"
        )
        groups = filter(None, map(self.side, sorted(short_of_gang)))
        able = [group for group in groups if could_have(self._eviction.preemption_reason, self.victim, group)]
        return able[:_MOST_STARVING]

    def side(self, uid: str) -> PodGroupRef | None:
        group = self._group(uid)
        return PodGroupRef(uid, group.queue, self.snapshot.setup.priority(group.priority_class)) if group else None

    def _group(self, uid: str) -> PodGroup | None:
        """A job can be created and evict within one cycle, so it may be missing from the snapshot."""
        return self.snapshot.groups.get(uid) or self._history.group_at(uid, self._eviction.version)

    def _gang_fits(self, uid: str, cycle: CycleEnd) -> bool | None:
        """Pods that were bound just before may be missing from the snapshot too."""
        states = filter(None, (self._group(uid), self._history.group_at(uid, cycle.version)))
        group = max(states, key=lambda group: group.ready, default=None)
        needed = pods_to_pipeline(self.snapshot.setup, group) if group else None
        if needed is None:
            return None
        return needed <= 1 or self._history.pipelined_pods(uid, cycle, most=needed) == needed
