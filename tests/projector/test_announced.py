"""Which of a job's preemptions a Kubernetes Event is about."""

import pytest
from queuewhy.events.event import Event
from queuewhy.events.facts.kueue.workloads import Preemption, PreemptionAnnounced
from queuewhy.projector.kueue import announcements
from queuewhy.projector.rows import EvictionRow, WorkloadRow

VICTIM = WorkloadRow("victim", "team-a", "llama")


def as_events(facts):
    return [Event("default", "kueue", str(n), n, 0, fact.at, "object", False, fact) for n, fact in enumerate(facts)]


def announced(preempted_at, announced_at):
    """For each row, the time of its Event."""
    rows = [EvictionRow(str(at), VICTIM.uid, at, at, "Preempted", reserved_again_at=at + 5) for at in preempted_at]
    facts = [PreemptionAnnounced(at, VICTIM.uid, "team-a", "llama", Preemption(), str(at)) for at in announced_at]
    rows = announcements.with_announcements(VICTIM, rows, as_events(facts))
    return [int(row.message) if row.message else None for row in rows]


@pytest.mark.parametrize(
    ("preempted_at", "announced_at", "expected"),
    [
        pytest.param([59, 120], [61, 119], [61, 119], id="a second or two apart"),
        pytest.param([10, 500], [400], [400, None], id="minutes late"),
        pytest.param([10, 500], [500, 501], [501, 500], id="the near one has its own"),
    ],
)
def test_an_event_goes_to_the_nearest_preemption_that_lacks_one(preempted_at, announced_at, expected):
    assert announced(preempted_at, announced_at) == expected


def test_a_long_loop_is_not_searched_for_each_event(monkeypatch):
    times, tried, may_be_about = list(range(0, 9000, 30)), [], announcements._Matcher._may_be_about
    monkeypatch.setattr(announcements._Matcher, "_may_be_about", lambda *a: tried.append(1) or may_be_about(*a))
    assert announced(times, times) == times
    assert len(tried) < 10 * len(times)


@pytest.mark.parametrize("apart", [0, 90])
def test_events_that_match_nothing_cost_no_more_than_their_number(monkeypatch, apart):
    """Each names another preemptor, and so proves a preemption of its own."""
    tried, may_be_about = [], announcements._Matcher._may_be_about
    monkeypatch.setattr(announcements._Matcher, "_may_be_about", lambda *a: tried.append(1) or may_be_about(*a))
    preemptions = [Preemption(preemptor_uid=str(number)) for number in range(1000)]
    facts = [PreemptionAnnounced(n * apart, VICTIM.uid, "team-a", "llama", one) for n, one in enumerate(preemptions)]
    rows = announcements.with_announcements(VICTIM, [], as_events(facts))
    assert len({row.id for row in rows}) == 1000
    assert len(tried) <= 100 * 1000
