"""When a waiting Workload will start: by a replay where our rules explain its wait, and else by past waits."""

from ...projector.kueue.history import KueueHistory
from ...projector.kueue.newcomer import NEWCOMER_UID
from ...projector.kueue.outset import Newcomer, outset_of, queues_in
from ...projector.moment import FOREVER
from ...rules.forecast.intervals import FEWEST_ENDED
from ...rules.kueue.forecast.ensemble import Ensemble, Extrapolated
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.waiting.diagnosis import Cause
from ...rules.kueue.waiting.never import why_never
from ..forecasts import (
    ForecastFields,
    by_past_waits,
    forecast_fields,
    is_state_in_doubt,
    no_forecast,
    no_surer_than_past_waits,
    not_for_outlook,
)
from ..sharing import SHARED, RecordingGoesFirst
from .pending_analysis import PendingAnalysis

# Time ends these too, though their outlooks do not say so: Kueue is about to act, or the head of the line has to go.
_ABOUT_TO_ACT: tuple[Cause, ...] = ("fits", "preemption-not-made")
_ALSO_REPLAYED: tuple[Cause, ...] = (*_ABOUT_TO_ACT, "behind-head")
_BEYOND_THE_REPLAY: tuple[Cause, ...] = ("admission-check", "waiting-for-pods-ready", "flavor-skipped")
_ACTS_WITHIN_SECONDS = 10


def forecast_of(history: KueueHistory, analysis: PendingAnalysis) -> ForecastFields:
    """It goes by what was known at the history's moment."""
    diagnosis, queue, uid = analysis.diagnosis, analysis.queue, analysis.uid
    is_in_line = analysis.demand is not None and not diagnosis.is_reported
    is_passing = is_in_line and diagnosis.cause in _ALSO_REPLAYED and not diagnosis.is_unproven
    if diagnosis.outlook != "not-yet" and not is_passing:
        return not_for_outlook(diagnosis.outlook)
    if diagnosis.cause == "behind-head" and _head_never_fits(analysis):
        return no_forecast("needs-a-change")
    if queue is None or (history.watched_since or FOREVER) >= history.time:
        return no_forecast("too-little-history")
    newcomer = _as_newcomer(history, queue, analysis)
    if not newcomer and (not is_in_line or diagnosis.cause in _BEYOND_THE_REPLAY):
        return by_past_waits(history, queue.name, uid)
    try:
        fields = _replayed(history, queue, uid, newcomer, diagnosis.cause)
    except RecordingGoesFirst:
        return no_forecast("service-busy")
    if fields["no_forecast"] == "too-far-back" and (by_waits := by_past_waits(history, queue.name, uid))["forecast"]:
        return by_waits
    return fields


def _head_never_fits(analysis: PendingAnalysis) -> bool:
    head = next(analysis.lines.ahead_of(analysis.demand), None) if analysis.demand else None
    obstacle = why_never(analysis.snapshot, head) if head else None
    return obstacle is not None and obstacle.outlook == "never"


def _as_newcomer(history: KueueHistory, queue: ResourceNode, analysis: PendingAnalysis) -> Newcomer | None:
    """For one that is not in line yet: it is being previewed, or is backing off."""
    state, joins_in = analysis.state, 0
    if analysis.diagnosis.cause == "backoff" and state.requeue.not_before:
        joins_in = max(1, state.requeue.not_before - history.time)
    demand = history.lines.demand(analysis.uid, queue) if joins_in or analysis.uid == NEWCOMER_UID else None
    return demand and Newcomer(demand, state.size, state.terms.time_limit, joins_in)


def _replayed(
    history: KueueHistory, queue: ResourceNode, uid: str, newcomer: Newcomer | None, cause: Cause
) -> ForecastFields:
    roots = history.setup.competing_roots(history.snapshot.behaviour, queue)
    if is_state_in_doubt(history, queues_in(roots)):
        return no_forecast("state-in-doubt")

    def ensemble_afresh() -> Ensemble:
        return Ensemble(outset_of(history, roots, newcomer))

    with SHARED.turn():
        ensemble = ensemble_afresh() if newcomer else SHARED.get(history, queues_in(roots), ensemble_afresh)
        outset = ensemble.outset
        if outset.runs.ended < FEWEST_ENDED:
            return no_forecast("too-little-history")
        if cause in _ABOUT_TO_ACT and _is_overdue(history, uid, outset.last_turnover):
            return no_forecast("cause-unknown")
        wait = ensemble.wait_of(uid, SHARED.pause)
        if isinstance(wait, Extrapolated):
            wait = no_surer_than_past_waits(wait, history, queue.name, uid)
    return forecast_fields(wait, history.time, outset.horizon, "replay") if wait else no_forecast("too-far-back")


def _is_overdue(history: KueueHistory, uid: str, last_turnover: int) -> bool:
    """Kueue has had time to act since anything changed, so it may be down, or know something that we do not."""
    changes = (span.from_time for span in history.spans.of(uid) if span.from_time <= history.time)
    return history.time - max(last_turnover, *changes, 0) > _ACTS_WITHIN_SECONDS
