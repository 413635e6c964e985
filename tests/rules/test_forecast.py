from itertools import islice
from math import inf
from random import Random
from statistics import median

import pytest
from queuewhy.rules.forecast.arrivals import Arrival, draw_arrivals
from queuewhy.rules.forecast.durations import Duration, Durations, Survival
from queuewhy.rules.forecast.intervals import Interval, horizon_for

ANY = ((),)


def test_one_that_has_not_ended_counts_for_as_long_as_it_has_lasted():
    """One of four ends at 10, which leaves 3/4. One of the two still seen ends at 30, which leaves 3/8."""
    survival = Survival([Duration(ANY, seconds, has_ended=seconds != 20) for seconds in (10, 20, 30, 40)])
    assert [survival.quantile(0, part) for part in (0.24, 0.26, 0.62, 0.63)] == [10, 30, 30, 40]
    assert [survival.quantile(15, part) for part in (0.49, 0.51)] == [30, 40]


def test_one_that_was_old_when_first_seen_says_nothing_of_the_young():
    young = [Duration(ANY, seconds, True) for seconds in (10, 10, 10, 70)]
    survival = Survival([*young, *[Duration(ANY, 100, True, seen_from=50)] * 20])
    assert [survival.quantile(0, part) for part in (0.74, 0.8)] == [10, 100]


@pytest.mark.parametrize(("size", "age", "expected"), [("small", 0, 60), ("large", 0, 9000), ("small", 600, 9000)])
def test_a_draw_goes_by_the_most_alike_that_lasted_as_long(size, age, expected):
    past = [Duration(("small", ()), 60, True)] * 20 + [Duration(("large", ()), 9000, True)] * 5
    durations, chance = Durations(past, looser_weight=0.5), Random(1)
    assert median(durations.draw((size, ()), age, chance) for _ in range(99)) == pytest.approx(expected, rel=0.05)


def test_one_that_has_outlasted_all_others_lasts_the_longer_the_heavier_their_tail():
    def beyond(lengths):
        durations, chance = Durations([Duration(ANY, seconds, True) for seconds in lengths], 1), Random(1)
        return median(durations.draw(ANY, 1000, chance) for _ in range(199))

    assert 1000 < beyond(range(900, 1000)) < 1100
    assert beyond([900 / rank for rank in range(1, 101)]) == pytest.approx(2000, rel=0.15)


def test_arrivals_keep_the_pace_of_the_past():
    past = [Arrival(time, "job", True) for time in range(-8000, 0, 10)]
    times = [time for time, _ in islice(draw_arrivals(past, 8000, future=0), 2000)]
    assert times == sorted(times)
    assert (times[0] >= 0, times[-1]) == (True, pytest.approx(20_000, rel=0.02))


@pytest.mark.parametrize(("silence", "expected"), [(10, 0), (40, 75)])
def test_the_longer_an_unusual_silence_the_more_futures_have_no_arrivals(silence, expected):
    past = [Arrival(time - silence, "job", True) for time in range(-8000, 1, 10)]
    without = sum(next(draw_arrivals(past, 8000, future), None) is None for future in range(100))
    assert without == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        (Interval(0, 0.2, 0.4), (0, 0, 1)),
        (Interval(99.6, 1249, 12_001), (99, 1200, 13_000)),
        (Interval(5, 86_401, inf), (5, None, None)),
    ],
)
def test_waits_are_rounded_to_two_figures_and_end_at_the_horizon(interval, expected):
    assert interval.rounded(horizon=86_400) == expected


def test_the_horizon_is_ten_times_the_history_and_under_two_weeks():
    assert [horizon_for(seconds) for seconds in (367, 90 * 86_400)] == [3600, 1_200_000]
