"""Makes forecasts at past moments, from nothing later, and holds them against what happened."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf
from statistics import median
from typing import NamedTuple

from ..projector.history import History
from ..projector.moment import Moment
from ..projector.recent import RecentPast
from ..projector.rows import SpanRow
from ..rules.forecast.intervals import Interval, from_past_waits
from ..rules.terms import Progress
from .amounts import maybe_time
from .answers.backtests import Backtest, Score
from .answers.base import Note
from .answers.forecasts import Forecast, NoForecast
from .explainer import Explainer
from .forecasts import forecast_fields
from .notes import cluster_notes
from .selection import Selection


class _Sample(NamedTuple):
    span: SpanRow
    queue: str
    time: int


class _Trial(NamedTuple):
    """Times are seconds from the sample's."""

    forecast: Interval
    by_past_waits: Interval
    waited: int
    has_started: bool  # If not, it left the line then, or the recording ends.


def backtest(
    explainer: Explainer[History], selection: Selection, count: int, notes: list[Note], progress: Progress
) -> Backtest:
    history = explainer.history
    start, end = selection.period.within(history.extent) or (0, 0)
    samples = list(_samples(explainer, selection, max(start, history.watched_since or end), end, count))
    trials: list[_Trial] = []
    refusals = Counter[NoForecast]()
    for done, sample in enumerate(samples):
        progress(done / len(samples))
        outcome = _trial(explainer, sample)
        if isinstance(outcome, _Trial):
            trials.append(outcome)
        else:
            refusals[outcome] += 1
    waits = [trial.waited for trial in trials if trial.has_started]
    return Backtest(
        cluster=history.cluster,
        scheduler=explainer.scheduler,
        since=maybe_time(start or None),
        until=maybe_time(end or None),
        samples=len(samples),
        forecasts=len(trials),
        started=len(waits),
        no_forecast=dict(refusals.most_common()),
        median_wait_seconds=median(waits) if waits else None,
        forecast=_score(trials, [trial.forecast for trial in trials]) if waits else None,
        past_waits=_score(trials, [trial.by_past_waits for trial in trials]) if waits else None,
        notes=[*notes, *cluster_notes(history, selection.period, about_evictions=False)],
    )


def _samples(explainer: Explainer[History], chosen: Selection, start: int, end: int, count: int) -> Iterator[_Sample]:
    """They are spread evenly over all the time that jobs spent waiting, as the owners' questions would be."""
    history = explainer.history
    queues, route = chosen.queues(history), history.layout(end).route
    # Those that can never start, or that may have been deleted unseen, would crowd out all others.
    endless = {row.uid for row in explainer.hopeless(explainer.waiting())} | history.unlisted
    waits = [
        _Sample(span, queue, max(start, span.from_time))
        for span in sorted(history.spans.during("time", start, end, "waiting"), key=lambda span: span.from_version)
        if span.uid not in endless and (queue := route(span.namespace, span.local_queue))
        if queues is None or queue in queues
    ]
    offsets = [0, *accumulate(max(0, min(end, wait.span.to_time) - wait.time) for wait in waits)]
    count = min(count, offsets[-1])
    for number in range(count):
        second = (2 * number + 1) * offsets[-1] // (2 * count)
        index = bisect_right(offsets, second) - 1
        yield waits[index]._replace(time=waits[index].time + second - offsets[index])


def _trial(explainer: Explainer[History], sample: _Sample) -> _Trial | NoForecast:
    history, (span, queue, time) = explainer.history, sample
    # Times can disagree with the order of writes by a second or so, and the job has to be waiting by both.
    version = min(max(history.log.version_at(history.stream, time + 1) - 1, span.from_version), span.to_version - 1)
    then = history.as_of(Moment.after(version, time))
    past = RecentPast(then, [queue])
    fields, wait = explainer.forecast_at(then.moment, span, queue), past.present_wait(span.uid)
    if fields["forecast"] is None or wait is None:
        return fields["no_forecast"] or "too-little-history"
    simple = forecast_fields(from_past_waits(past.waits, *wait), time, past.horizon, "past-waits")["forecast"]
    assert simple is not None
    later = [other for other in history.spans.of(span.uid) if other.number >= span.number]
    ending = next((other for other in later if other.phase not in ("waiting", "reserved")), None)
    ended = ending.from_time if ending else min(later[-1].to_time, history.now)
    has_started = ending is not None and ending.phase == "running"
    return _Trial(_in_seconds(fields["forecast"], time), _in_seconds(simple, time), ended - time, has_started)


def _in_seconds(forecast: Forecast, now: int) -> Interval:
    times = forecast.earliest, forecast.start, forecast.latest
    return Interval(*(time.timestamp() - now if time else inf for time in times))


def _score(trials: Sequence[_Trial], intervals: Sequence[Interval]) -> Score:
    pairs = list(zip(trials, intervals, strict=True))
    started = [(trial.waited, interval) for trial, interval in pairs if trial.has_started]
    error = median(abs(interval.median - waited) for waited, interval in started)
    return Score(
        median_error_seconds=None if error == inf else error,
        held=sum(interval.earliest <= waited <= interval.latest for waited, interval in started),
        sooner=sum(waited < interval.earliest for waited, interval in started),
        later=sum(trial.waited > interval.latest for trial, interval in pairs),
    )
