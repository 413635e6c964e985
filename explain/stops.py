"""Sums up evictions and disruptions, of one job or of many: their totals, their causes and their loops."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from ..events.times import to_datetime
from ..projector.loops import LoopFinder
from ..projector.queries.disruptions import Disrupted, in_order_of_time
from ..projector.queries.evictions import Judged, source_order
from ..projector.rows import WorkloadRow
from ..rules.loops import LOOP_PAUSE
from ..rules.terms import FlavorResource
from .amounts import hours, lost_work
from .answers.stops import Cause, Caveat, Loop, Totals
from .disruptions import disrupted_work
from .evictions import group_by
from .incidents import Incident, incidents
from .loops import is_over


class StopFields(TypedDict):
    totals: Totals
    causes: list[Cause]


class StoryFields(StopFields):
    loops: list[Loop]


class _Reason(NamedTuple):
    kind: Literal["preemption", "eviction", "disruption"]
    name: str
    underlying_cause: str = ""
    caveat: Caveat | None = None


class _Stop(NamedTuple):
    reason: _Reason
    time: int
    ids: list[str]
    lost: list[tuple[FlavorResource, float]]
    is_cost_unknown: bool


def story_fields(finder: LoopFinder[Any], workloads: Sequence[WorkloadRow], checkpoint: int | None) -> StoryFields:
    """Covers the whole life of one job, which these workloads stand for."""
    history = finder.history
    evictions: list[Judged] = [judged for row in workloads for judged in history.evictions.judged_of(row.uid)]
    evictions.sort(key=lambda judged: source_order(judged.eviction))
    disrupted: list[Disrupted] = [item for row in workloads for item in history.disruptions.of(row.uid)]
    return StoryFields(**stop_fields(evictions, disrupted, checkpoint), loops=list(_loops(finder, evictions)))


def stop_fields(evictions: list[Judged], disrupted: list[Disrupted], checkpoint: int | None) -> StopFields:
    """The main cause comes first: the most frequent one, then the costliest, then the latest."""
    evicted = incidents(evictions)
    hit = list(group_by(sorted(disrupted, key=in_order_of_time), lambda item: item.disruption.incident).values())
    stops = sorted(_stops(evicted, hit, checkpoint), key=lambda stop: stop.time)
    causes = [_cause(reason, alike) for reason, alike in group_by(stops, lambda stop: stop.reason).items()]
    totals = Totals(
        evictions=len(evicted),
        disruptions=len(hit),
        evicted_pods=sum(judged.eviction.pod_uid is not None for judged in evictions),
        lost=hours(loss for stop in stops for loss in stop.lost),
        unknown_cost=sum(stop.is_cost_unknown for stop in stops),
    )

    def weight(cause: Cause) -> tuple[object, ...]:
        return cause.caveat != "erased", cause.count, totals.weigh(cause.lost), cause.last

    return StopFields(totals=totals, causes=sorted(causes, key=weight, reverse=True))


def _stops(evicted: list[Incident], hit: list[list[Disrupted]], checkpoint: int | None) -> Iterator[_Stop]:
    unclaimed = {incident[0].eviction.id: incident for incident in evicted}
    for pods in hit:
        stop = _disruption_stop(pods, checkpoint)
        sequel = _eviction_led_to(pods, evicted)
        if sequel and unclaimed.pop(sequel, None):
            (incident,) = (incident for incident in evicted if incident[0].eviction.id == sequel)
            _, _, ids, lost, is_cost_unknown = _eviction_stop(incident, checkpoint)
            stop = stop._replace(ids=stop.ids + ids, lost=stop.lost + lost, is_cost_unknown=is_cost_unknown)
        yield stop
    yield from (_eviction_stop(incident, checkpoint) for incident in unclaimed.values())


def _eviction_led_to(pods: list[Disrupted], evicted: list[Incident]) -> str | None:
    """The id of the eviction that followed before any new pod ran. A preemption has a cause of its own."""
    last = pods[-1]
    if last.disruption.aftermath != "evicted":
        return None
    firsts = (incident[0].eviction for incident in evicted)
    row = next((row for row in firsts if row.uid == last.workload.uid and row.time >= last.disruption.time), None)
    return row.id if row and row.reason != "Preempted" else None


def _disruption_stop(pods: list[Disrupted], checkpoint: int | None) -> _Stop:
    rows = [item.disruption for item in pods]
    lost = [loss for row in rows for loss in disrupted_work(row, checkpoint)]
    is_cost_unknown = any(row.lost is None for row in rows)
    return _Stop(_Reason("disruption", rows[0].cause), rows[0].time, [rows[0].incident], lost, is_cost_unknown)


def _eviction_stop(incident: Incident, checkpoint: int | None) -> _Stop:
    rows = [judged.eviction for judged in incident]
    lost = [loss for row in rows for loss in lost_work(row, checkpoint)]
    is_cost_unknown = any(row.lost_seconds is None for row in rows)
    return _Stop(_reason_of(incident[0]), rows[0].time, [rows[0].id], lost, is_cost_unknown)


def _reason_of(judged: Judged) -> _Reason:
    """Where the scheduler gave only a family of reasons, or none, the derived one stands in."""
    row, verdict = judged.eviction, judged.verdict
    if row.reason != "Preempted":
        return _Reason("eviction", row.reason, row.cause, row.remote)
    reported, derived = row.preemption_reason or "", verdict.derived_reason or ""
    name = (derived if derived.startswith(reported) else reported) or row.reason
    if row.outcome == "erased":
        return _Reason("preemption", name, caveat="erased")
    return _Reason("preemption", name, caveat="contradicted" if verdict.verdict == "contradicted" else row.remote)


def _cause(reason: _Reason, stops: list[_Stop]) -> Cause:
    return Cause(
        kind=reason.kind,
        reason=reason.name,
        underlying_cause=reason.underlying_cause,
        caveat=reason.caveat,
        count=len(stops),
        first=to_datetime(stops[0].time),
        last=to_datetime(stops[-1].time),
        lost=hours(loss for stop in stops for loss in stop.lost),
        unknown_cost=sum(stop.is_cost_unknown for stop in stops),
        incidents=[incident for stop in stops for incident in stop.ids],
    )


def _loops(finder: LoopFinder[Any], evictions: list[Judged]) -> Iterator[Loop]:
    by_id = {judged.eviction.id: judged for judged in evictions}
    for rows in finder.among(judged.eviction for judged in evictions):
        loop, last = [by_id[row.id] for row in rows], rows[-1]
        rounds = incidents(loop)
        # A tenant can make an Event up, so nothing is looked up about the preemptor that one names.
        has_paused = finder.history.now - last.time > LOOP_PAUSE
        yield Loop(
            id=rounds[-1][0].eviction.id,
            count=len(rounds),
            first=to_datetime(rows[0].time),
            last=to_datetime(last.time),
            is_over=has_paused or finder.has_ended(last.uid) if last.is_only_announced else is_over(finder, loop),
        )
