"""When a waiting Workload will start: by a replay where our rules explain its wait, and else by past waits."""

from ...projector.kueue.history import KueueHistory
from ...projector.kueue.newcomer import NEWCOMER_UID
from ...projector.kueue.outset import Newcomer, outset_of, queues_in
from ...projector.moment import FOREVER
from ...rules.forecast.intervals import FEWEST_ENDED
from ...rules.kueue.forecast.ensemble import Ensemble
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.waiting.diagnosis import Cause
from ..forecasts import ForecastFields, by_past_waits, forecast_fields, no_forecast, not_for_outlook
from ..sharing import SHARED
from .pending_analysis import PendingAnalysis

# Time ends these too, though their outlooks do not say so: Kueue is about to act, or the head of the line has to go.
_ALSO_REPLAYED: tuple[Cause, ...] = ("fits", "preemption-not-made", "behind-head")
_BEYOND_THE_REPLAY: tuple[Cause, ...] = ("admission-check", "waiting-for-pods-ready", "flavor-skipped")


def forecast_of(history: KueueHistory, analysis: PendingAnalysis) -> ForecastFields:
    diagnosis, queue, uid = analysis.diagnosis, analysis.queue, analysis.uid
    is_in_line = analysis.demand is not None and not diagnosis.is_reported
    is_passing = is_in_line and diagnosis.cause in _ALSO_REPLAYED and not diagnosis.is_unproven
    if diagnosis.outlook != "not-yet" and not is_passing:
        return not_for_outlook(diagnosis.outlook)
    if queue is None:
        return no_forecast("too-little-history")
    state = analysis.state
    if diagnosis.cause == "backoff" and state.requeue.not_before and (demand := history.lines.demand(uid, queue)):
        joins_in = max(1, state.requeue.not_before - history.time)
        return replayed(history, queue, uid, Newcomer(demand, state.size, state.terms.time_limit, joins_in))
    if uid == NEWCOMER_UID and analysis.demand:
        return replayed(history, queue, uid, Newcomer(analysis.demand, state.size, state.terms.time_limit))
    if is_in_line and diagnosis.cause not in _BEYOND_THE_REPLAY:
        fields = replayed(history, queue, uid)
        if fields["no_forecast"] != "too-far-back":
            return fields
        return by_waits if (by_waits := by_past_waits(history, queue.name, uid))["forecast"] else fields
    return by_past_waits(history, queue.name, uid)


def replayed(history: KueueHistory, queue: ResourceNode, uid: str, newcomer: Newcomer | None = None) -> ForecastFields:
    """For a workload that stands in this queue's line, or else for the `newcomer`, whose demand has this UID.

    It goes by what was known at the history's moment. Ask `history.as_of(moment)` for an earlier one.
    """
    if (history.watched_since or FOREVER) >= history.time:
        return no_forecast("too-little-history")
    roots = history.setup.competing_roots(history.snapshot.behaviour, queue)
    with SHARED.turn():
        if newcomer:
            ensemble = Ensemble(outset_of(history, roots, newcomer))
        else:
            ensemble = SHARED.get(history, queues_in(roots), lambda: Ensemble(outset_of(history, roots)))
        outset = ensemble.outset
        if outset.runs.ended < FEWEST_ENDED:
            return no_forecast("too-little-history")
        wait = ensemble.wait_of(uid, SHARED.pause)
    if wait is None:
        return no_forecast("too-far-back")
    return forecast_fields(wait, history.time, outset.horizon, "replay")
