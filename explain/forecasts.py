"""The fields of a wait that say when it will end. Past waits are all that this needs, so it serves any scheduler."""

from collections.abc import Collection
from typing import TypedDict

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.moment import LATEST
from ..projector.recent import RecentPast
from ..rules.forecast.intervals import FEWEST_ENDED, Interval, from_past_waits
from ..rules.terms import Outlook
from .answers.forecasts import Basis, Forecast, NoForecast

_FEWEST_AS_LONG = 3


class ForecastFields(TypedDict):
    forecast: Forecast | None
    no_forecast: NoForecast | None


def no_forecast(reason: NoForecast) -> ForecastFields:
    return ForecastFields(forecast=None, no_forecast=reason)


def not_for_outlook(outlook: Outlook) -> ForecastFields:
    """For a wait that time is not known to end."""
    return no_forecast("cause-unknown" if outlook == "unknown" else "needs-a-change")


def forecast_fields(wait: Interval, now: int, horizon: int, basis: Basis) -> ForecastFields:
    earliest, start, latest = (None if rest is None else to_datetime(now + rest) for rest in wait.rounded(horizon))
    forecast = Forecast(start=start, earliest=earliest, latest=latest, horizon_seconds=horizon, basis=basis)
    return ForecastFields(forecast=forecast, no_forecast=None)


def is_state_in_doubt(history: History, queues: Collection[str]) -> bool:
    """A job that ended unseen seems to have run for very long, and would be expected to go on for as long again."""
    if history.gaps.unwatched_since(history.time) is not None:
        return True
    maybe_gone = map(history.workloads.get, history.unlisted) if history.moment == LATEST else ()
    return any(row and history.queue_of(row) in queues for row in maybe_gone)


def by_past_waits(history: History, queue: str, uid: str) -> ForecastFields:
    """Goes by the waits in the workload's own queue."""
    past = RecentPast(history, [queue])
    if uid in past.lives and past.lives[uid][-1].phase == "running":
        return no_forecast("partly-started")
    if past.waits.ended < FEWEST_ENDED or (wait := past.present_wait(uid)) is None:
        return no_forecast("too-little-history")
    if is_state_in_doubt(history, [queue]):
        return no_forecast("state-in-doubt")
    likeness, waited = wait
    if past.waits.ended_after(likeness[-1], waited) < _FEWEST_AS_LONG:
        return no_forecast("longer-than-past-waits")
    return forecast_fields(from_past_waits(past.waits, likeness, waited), past.now, past.horizon, "past-waits")


def no_surer_than_past_waits(wait: Interval, history: History, queue: str, uid: str) -> Interval:
    """For a wait that was guessed from its first stretch, during which demand had no time to change."""
    past = RecentPast(history, [queue])
    if past.waits.ended < FEWEST_ENDED or (present := past.present_wait(uid)) is None:
        return wait
    return wait.spanning(from_past_waits(past.waits, *present))
