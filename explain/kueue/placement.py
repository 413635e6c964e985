"""Where topology-aware scheduling put a job's pods, what it waited for, and which nodes it replaced."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import structs

from ...events.facts.kueue.workloads import LeftPending, PodSet
from ...events.times import to_datetime
from ...projector.kueue.history import KueueHistory, places_in
from ...projector.moment import Moment
from ...projector.rows import SpanRow
from ...rules.kueue.scheduling.flavors import assign_flavors
from ...rules.kueue.scheduling.requests import group_requests
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.topology.domains import HOSTNAME, Path
from ...rules.kueue.topology.pods import Place, PodsToPlace, is_valid, leaves_of
from ...rules.kueue.waiting.messages import read_pending
from ...rules.kueue.waiting.no_room import no_room
from ...rules.kueue.workloads import demand_of
from .answers.places import JobPlacement, PlacedPods, Replacement, Spread, WaitForRoom
from .places import failed_node, place_names, pods_asked, room_of


def job_placement(history: KueueHistory, uid: str) -> JobPlacement | None:
    """None for a workload that holds no places, and has had no node replaced."""
    spans = history.spans.of(uid)
    state = history.state_of(uid) if any(span.placed for span in spans) else None
    if state is None:
        return None
    pod_sets = {pod_set.name: pod_set for pod_set in state.size.pod_sets}
    replacements = list(_replacements(history, spans, pod_sets))
    holding = history.snapshot.holdings.get(uid)
    if holding is None or holding.evicted or not holding.places:
        return JobPlacement(pod_sets=[], waited=None, replacements=replacements) if replacements else None
    start = next(span for span in spans if span.queue and span.run == spans[-1].run)
    placed = (_placed(history, start, pod_sets[place.pod_set], place) for place in holding.places if place.leaves)
    return JobPlacement(pod_sets=list(placed), waited=_waited(history, spans, start), replacements=replacements)


def _placed(history: KueueHistory, start: SpanRow, pod_set: PodSet, place: Place) -> PlacedPods:
    pod_set = structs.replace(pod_set, count=sum(pods for _, pods in place.leaves), requests=place.requests)
    flavor = history.setup.flavors.get(place.flavor)
    levels = history.snapshot.nodes.levels(flavor) if flavor else ()
    paths = _paths(history, place, levels)
    levels = levels if paths else ()
    domains = {level: len({path[:depth] for path in paths}) for depth, level in enumerate(levels, 1)}
    asked = pods_asked(pod_set)
    is_missed = domains.get(asked.preferred or "", 0) > 1 and place in places_in(start)
    return PlacedPods(
        asked=asked,
        places=place_names(leaves_of((place,))),
        spread=[Spread(level=level, domains=domains[level]) for level in reversed(levels)],
        fitting=_in_the_best_domain(_before(history, start), pod_set, place) if is_missed else None,
    )


def _paths(history: KueueHistory, place: Place, levels: Path) -> list[Path]:
    """An assignment names only the hostnames, so the levels above come from the nodes. It gives all paths, or none."""
    if not place.by_hostname:
        return [leaf for leaf, _ in place.leaves]
    all_labels = (node.labels or {} for node in history.cluster_objects.nodes(history.moment, with_pods=False))
    by_hostname = {labels.get(HOSTNAME): labels for labels in all_labels}
    paths = [tuple(by_hostname.get("".join(leaf), {}).get(level, "") for level in levels) for leaf, _ in place.leaves]
    return paths if all(map(all, paths)) else []


def _before(history: KueueHistory, start: SpanRow) -> Snapshot:
    return history.snapshot_at(Moment.after(start.from_version - 1, start.from_time), around=start.queue)


def _in_the_best_domain(snapshot: Snapshot, pod_set: PodSet, place: Place) -> int | None:
    """How many pods had room at the preferred level. None if all had, since then something else spread them."""
    flavor = snapshot.setup.flavors.get(place.flavor)
    tree = snapshot.nodes.tree(flavor) if flavor else None
    if tree is None or pod_set.topology is None or not is_valid(pod_set.topology, tree.levels):
        return None
    required = structs.replace(pod_set.topology, required=pod_set.topology.preferred, preferred=None)
    misfit = snapshot.room.misfit([PodsToPlace(tree, structs.replace(pod_set, topology=required))])
    return misfit.fitting_pods if misfit else None


def _waited(history: KueueHistory, spans: list[SpanRow], start: SpanRow) -> WaitForRoom | None:
    """Only if Kueue's last word before the run was that it had no room, and our rules find the same for that moment."""
    waits = [span for span in spans if span.phase == "waiting" and span.run == start.run - 1]
    during = (
        event
        for event in history.events_of(start.uid)
        if waits and waits[0].from_version <= event.resource_version < start.from_version
    )
    said = [(event, event.fact.message) for event in during if isinstance(event.fact, LeftPending)]
    if not said:
        return None
    event, message = said[-1]
    told, version = read_pending(message), event.resource_version
    if told.topology is None or told.victims or event.reconstructed:
        return None
    snapshot = history.snapshot_at(Moment.after(version, event.time), around=start.queue)
    state, queue = history.state_of(start.uid, version), snapshot.forest.queues.get(start.queue or "")
    if state is None or queue is None:
        return None
    demand = demand_of(start.uid, state, queue, snapshot.behaviour, snapshot.setup.options)
    crowded = no_room(snapshot, assign_flavors(snapshot, demand, group_requests(snapshot, demand)).assignment.to_place)
    if crowded is None or not told.topology.has_room_between(crowded.misfit, crowded.misfit):
        return None
    return WaitForRoom(seconds=start.from_time - waits[0].from_time, room=room_of(crowded))


def _replacements(history: KueueHistory, spans: list[SpanRow], pod_sets: dict[str, PodSet]) -> Iterator[Replacement]:
    """Within one run, a node leaves the assignment only if it has failed."""
    for before, after in pairwise(spans):
        if before.run != after.run or before.placed == after.placed or not after.placed:
            continue
        earlier = {place.pod_set: dict(place.leaves) for place in places_in(before)}
        gained = {
            leaf
            for place in places_in(after)
            for leaf, pods in place.leaves
            if pods > earlier.get(place.pod_set, {}).get(leaf, 0)
        }
        nodes = history.nodes_at(Moment.after(after.from_version, after.from_time))
        for leaf in sorted(leaves_of(places_in(before)) - leaves_of(places_in(after))):
            # A pod set that had no other node is free to go to any domain.
            bound = (pod_set.topology for name, pod_set in pod_sets.items() if {leaf} < earlier.get(name, {}).keys())
            yield Replacement(
                time=to_datetime(after.from_time),
                node=failed_node(nodes, "/".join(leaf)),
                replaced_by=place_names(gained),
                level=next((request.required for request in bound if request), None),
            )
