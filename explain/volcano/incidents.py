"""Groups a job's evicted pods into incidents, and explains each from the state around it."""

from collections.abc import Iterable
from typing import Any

from ...projector.history import Judged
from ...projector.volcano.evidence import Evidence
from ...projector.volcano.history import VolcanoHistory
from ...rules.volcano.evicting import RECLAIM, below_guarantee, chooser, standing
from ...rules.volcano.groups import summed
from ..amounts import hours
from ..evictions import admin_fields, candidates_of, common_fields, lost, preemptor_was
from ..viewer import Viewer
from ..wording import say
from .answers import AdminPodExplained, PodIncident, TenantPodExplained
from .queues import accounts, tree

_TOGETHER_SECONDS = 1  # the victims of one cycle
_MOST_NAMED = 20


def incidents(judged: Iterable[Judged]) -> list[list[Judged]]:
    found: list[list[Judged]] = []
    latest: dict[tuple[str, str | None], list[Judged]] = {}
    for each in judged:
        row = each.eviction
        key = row.uid, row.preemption_reason or row.reason
        if key not in latest or abs(row.time - latest[key][0].eviction.time) > _TOGETHER_SECONDS:
            latest[key] = []
            found.append(latest[key])
        latest[key].append(each)
    return found


class Incident:
    """With `in_depth` off, only what the evictions' own rows say is used."""

    def __init__(self, viewer: Viewer[VolcanoHistory], pods: list[Judged], checkpoint: int | None, in_depth: bool):
        self._viewer, self._pods, self._checkpoint = viewer, pods, checkpoint
        rows = [each.eviction for each in pods]
        is_known = not rows[0].reconstructed and rows[0].time >= viewer.history.pruned_before
        evidence = Evidence(viewer.history, rows[0]) if in_depth and is_known else None
        group = evidence.group if evidence else None
        self._admin: dict[str, Any] = {}
        self._fields: dict[str, Any] = {
            "incident": PodIncident(
                id=rows[0].id,
                pod_count=len(rows),
                pods=sorted(row.pod_name or "" for row in rows)[:_MOST_NAMED],
                lost=hours(item for row in rows for item in lost(row, checkpoint)),
                ran_seconds=max((row.ran_seconds for row in rows if row.ran_seconds is not None), default=None),
                ready_before=group and group.ready,
                min_member=group and group.min_member,
            )
        }
        if evidence and rows[0].reason == "Preempted":
            self._look_closer(evidence)

    def for_tenant(self) -> list[TenantPodExplained]:
        made = [TenantPodExplained(**self._common(each)) for each in self._pods]
        return [each.model_copy(update={"summary": say("volcano/evictions.headline", each)}) for each in made]

    def for_admin(self) -> list[AdminPodExplained]:
        made = [AdminPodExplained(**self._common(each), **admin_fields(each), **self._admin) for each in self._pods]
        return [each.model_copy(update={"summary": say("volcano/evictions.headline", each)}) for each in made]

    def _common(self, judged: Judged) -> dict[str, Any]:
        return common_fields(self._viewer, judged, self._checkpoint) | self._fields

    def _look_closer(self, evidence: Evidence) -> None:
        snapshot, history, ours = evidence.snapshot, self._viewer.history, evidence.victim.priority
        uids = {uid for each in self._pods for uid in (each.eviction.preemptor_uid, *candidates_of(each)) if uid}
        sides = [side for uid in sorted(uids) if (side := evidence.side(uid))]
        comparisons = {preemptor_was(side.priority, ours) for side in sides}
        self._fields["preemptor_was"] = comparisons.pop() if len(comparisons) == 1 else None
        if (account := snapshot.accounts.get(evidence.victim.queue)) is None:
            return
        held = summed(Evidence(history, each.eviction).held for each in self._pods)
        self._fields |= {"quota": accounts(account, held), "standing": standing(account, held)}
        if self._pods[0].eviction.preemption_reason == RECLAIM:
            self._fields["below_guarantee"] = below_guarantee(account, held)
            self._fields["chosen_by"] = evidence.group and chooser(snapshot.setup, evidence.group, len(self._pods))
        claiming = (snapshot.accounts[side.queue] for side in sides if side.queue in snapshot.accounts)
        self._admin["queues"] = tree(snapshot, [account, *claiming], held)
