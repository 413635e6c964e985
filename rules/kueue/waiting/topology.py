"""What Kueue says when it finds no place for a workload's pods in a topology.

The wordings are from pkg/cache/scheduler/tas_flavor_snapshot.go and pkg/scheduler/flavorassigner/errors.go.
"""

import re
from typing import Literal, NamedTuple

from ..topology.placement import Misfit

TopologyProblem = Literal["no-room", "no-domains", "missing-level", "invalid-request", "not-placed", "delayed"]

_NO_ROOM = re.compile(
    r'topology "(?P<name>[^"\s]+)" (?:'
    r"doesn't allow to fit any of (?P<none_of>\d{1,9}) (?P<unit>pod|slice)"
    r"|allows to fit only (?P<fitting>\d{1,9}) out of (?P<wanted>\d{1,9}) (?P<its_unit>pod|slice)"
    r"|doesn't allow to fit(?:; (?P<layer_fitting>\d{1,9})/(?P<layer_wanted>\d{1,9}) slice\(s\) fit on level "
    r"(?P<level>[\w./-]*\w))?)"
)
_NO_DOMAINS = re.compile(r"no topology domains at level: ([\w./-]*\w)")
_MISSING_LEVEL = re.compile(r"no requested topology level[a-z ]{0,40}: ([\w./-]*\w)")
_INVALID = re.compile(
    r"topology level not specified|is above the podset topology|slice size not provided|additional slice layer "
    r"|invalid (?:affinity )?node selectors|invalid preferred node affinity|topology is not supported with"
)
_NOT_PLACED = re.compile(
    r"TAS Balanced Placement|no TAS cache information|TAS flavor assigned|(?:no|more than one) flavor assigned"
    r"|replacement assignment for unhealthy node|contains the stale domain|code assumptions violated"
    r"|invalid podSetUpdate|unable to calculate domain capacities"
)
_NODES = re.compile(r"Total nodes: (\d{1,9}); excluded: ([^;]*)")
_EXCLUDED = re.compile(r'(\w{1,40})(?: "([^"\s]+)")?: (\d{1,9})')


class ExcludedNodes(NamedTuple):
    """`reason` is Kueue's own word, such as taint, resource or nodeSelector. `detail` names the taint or resource."""

    reason: str
    detail: str | None
    nodes: int


class TopologyFailure(NamedTuple):
    problem: TopologyProblem
    name: str | None = None
    level: str | None = None
    fitting: int | None = None
    wanted: int | None = None
    unit: Literal["pod", "slice"] = "pod"
    nodes: int | None = None
    excluded: tuple[ExcludedNodes, ...] = ()

    @property
    def is_lasting(self) -> bool:
        """Whether it stays, however many other workloads end."""
        return self.problem in ("no-domains", "missing-level", "invalid-request")

    def describes(self, misfit: Misfit) -> bool:
        """Whether Kueue could have written this of our misfit. Beside a leader, its numbers count something else."""
        if self.problem != "no-room" or misfit.pods.leader:
            return self.problem == "no-room"
        full_nodes = sum(excluded.nodes for excluded in self.excluded if excluded.reason == "resource")
        has_its_nodes = self.nodes is None or full_nodes == misfit.counts.full_leaves
        return has_its_nodes and self.has_room_between(misfit, misfit)

    def has_room_between(self, least: Misfit | None, most: Misfit | None) -> bool:
        """Whether the room that Kueue found is within these bounds. None stands for pods that fit."""
        if least is None:
            return False
        pods = least.pods
        # With layers of slices and no required level, Kueue gives the room of one domain, and we that of all.
        if self.fitting is None or pods.leader or (pods.request.slices[1:] and not pods.request.required):
            return True
        return self.wanted == pods.slices and least.fitting <= self.fitting <= (most.fitting if most else pods.slices)


def read_topology_failure(message: str) -> TopologyFailure | None:
    if match := _NO_ROOM.search(message):
        return _no_room(match, message)
    if match := _NO_DOMAINS.search(message):
        return TopologyFailure("no-domains", level=match[1])
    if match := _MISSING_LEVEL.search(message):
        return TopologyFailure("missing-level", level=match[1])
    if _INVALID.search(message):
        return TopologyFailure("invalid-request")
    return TopologyFailure("not-placed") if _NOT_PLACED.search(message) else None


def _no_room(match: re.Match[str], message: str) -> TopologyFailure:
    wanted = match["none_of"] or match["wanted"] or match["layer_wanted"]
    fitting = match["fitting"] or match["layer_fitting"] or "0"
    failure = TopologyFailure(
        "no-room",
        name=match["name"],
        level=match["level"],
        fitting=int(fitting) if wanted else None,
        wanted=int(wanted) if wanted else None,
        unit="pod" if "pod" in (match["unit"], match["its_unit"]) else "slice",
    )
    if not (nodes := _NODES.search(message)):
        return failure
    counts = _EXCLUDED.findall(nodes[2])
    excluded = tuple(ExcludedNodes(reason, detail or None, int(count)) for reason, detail, count in counts)
    return failure._replace(nodes=int(nodes[1]), excluded=excluded)
