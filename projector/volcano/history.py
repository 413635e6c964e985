"""Reads Volcano's rows back as what its rules take: the queues' books, and pods."""

from collections import Counter
from functools import cached_property, lru_cache

from msgspec import json

from ...events.facts.volcano import PodLeftPending, PodSpecified
from ...rules.volcano.groups import PODS, PodGroup
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Snapshot
from ...rules.volcano.waiting import Room, UnboundPod
from ..history import Axis, History
from ..layout import Layout
from ..rows import FOREVER, NOW, WorkloadRow
from ..settings import Settings
from .layout import layout_of


@lru_cache(maxsize=8192)
def read_group(asked: str) -> PodGroup:
    return json.decode(asked, type=PodGroup)


class VolcanoHistory(History):
    workload_kind, workload_facts = "PodGroup", "pod"
    _last_snapshot: tuple[tuple[int, Setup], Snapshot] | None = None

    @cached_property
    def settings(self) -> Settings[Setup]:
        return Settings(self.setting_rows, Setup)

    @cached_property
    def present(self) -> Snapshot:
        return self.snapshot(NOW, 0)

    @cached_property
    def lacks_pods(self) -> bool:
        """A group that Volcano calls Running has pods, so none on record means that they were left out."""
        has_pods = self.select("SELECT 1 FROM model_pods WHERE stream = ? LIMIT 1").fetchone()
        return not has_pods and any(group.phase == "Running" for group in self.present.groups.values())

    def blind_spots(self) -> list[str]:
        return ["pods-not-recorded"] * self.lacks_pods

    def layout(self, time: int = FOREVER) -> Layout:
        return layout_of(self.settings.at_time(time))

    def edits(self) -> list[tuple[int, str]]:
        return self.settings.edits

    def queue_of(self, row: WorkloadRow) -> str | None:
        return row.queue

    def groups(self, axis: Axis, point: int) -> dict[str, PodGroup]:
        return {uid: read_group(asked) for uid, asked in self.in_force("uid, asked", axis, point, point, "1")}

    def group_at(self, uid: str, version: int) -> PodGroup | None:
        """As it was after `version`, or as first seen if that is later."""
        query = "SELECT asked FROM model_spans WHERE stream = ? AND uid = ? AND to_version > ? ORDER BY number LIMIT 1"
        return next((read_group(asked) for (asked,) in self.select(query, uid, version)), None)

    def snapshot(self, version: int, time: int) -> Snapshot:
        """The victims of one cycle ask for the same in a row."""
        setup = self.settings.at(version, time)
        if self._last_snapshot is None or self._last_snapshot[0] != (version, setup):
            self._last_snapshot = (version, setup), Snapshot(setup, self.groups("version", version))
        return self._last_snapshot[1]

    def snapshot_at(self, time: int) -> Snapshot:
        return Snapshot(self.settings.at_time(time), self.groups("time", time))

    def unbound(self, group_uid: str) -> list[UnboundPod]:
        query = (
            "SELECT spec, said FROM model_pods WHERE stream = ? AND group_uid = ? AND waited_until = ? ORDER BY name"
        )
        return [
            UnboundPod(json.decode(spec, type=PodSpecified), json.decode(said, type=PodLeftPending))
            for spec, said in self.select(query, group_uid, FOREVER)
        ]

    @cached_property
    def rooms(self) -> list[Room]:
        """On each node, now."""
        nodes = self.present.setup.nodes
        now, soon = ({name: Counter(each) for name, each in nodes.items()} for _ in range(2))
        query = "SELECT node, spec, is_leaving FROM model_pods WHERE stream = ? AND node NOT NULL"
        for node, spec, is_leaving in self.select(query):
            if node in nodes:
                taken = json.decode(spec, type=PodSpecified).requests | {PODS: 1}
                now[node].subtract(taken)
                soon[node].subtract({} if is_leaving else taken)
        return [Room(now[name], soon[name]) for name in nodes]
