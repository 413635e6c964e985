"""Which of a job's preemptions a Kubernetes Event is about."""

import pytest
from queuewhy.events.event import Event
from queuewhy.events.facts.kueue.workloads import Preemption, PreemptionAnnounced
from queuewhy.projector.kueue import announcements
from queuewhy.projector.rows import EvictionRow, WorkloadRow

VICTIM = WorkloadRow("victim", "team-a", "llama")


def announced(preempted_at, announced_at):
    """For each row, the time of its Event."""
    rows = [EvictionRow(str(at), VICTIM.uid, at, at, "Preempted", reserved_again_at=at + 5) for at in preempted_at]
    facts = [PreemptionAnnounced(at, VICTIM.uid, "team-a", "llama", Preemption(), str(at)) for at in announced_at]
    events = [Event("default", "kueue", str(fact.at), fact.at, 0, fact.at, "object", False, fact) for fact in facts]
    return [int(row.message) if row.message else None for row in announcements.with_announcements(VICTIM, rows, events)]


@pytest.mark.parametrize(
    ("preempted_at", "announced_at", "expected"),
    [
        pytest.param([59, 120], [61, 119], [61, 119], id="across a minute's end"),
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
