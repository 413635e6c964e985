"""What a what-if may claim, on runs that are made up."""

import random
from datetime import UTC, datetime

import pytest
from queuewhy.explain.answers.base import Workload
from queuewhy.explain.answers.whatif import Figures, Totals
from queuewhy.explain.whatif.differences import differences
from queuewhy.explain.whatif.jobs import job_changes
from queuewhy.explain.whatif.outcomes import JobResult, Outcome, Outcomes

BUSY = [70, 95, 82, 130, 88, 76, 101, 90, 85]


def run(preemptions=0, **jobs):
    total = Figures(queue=None, admitted=1, not_admitted=0, preemptions=preemptions)
    return Outcome(Totals(total=total, queues=[]), {uid: JobResult(*job) for uid, job in jobs.items()})


def preemptions(recorded, baseline, changed):
    return next(differences(Outcomes(run(recorded), [*map(run, baseline)], [*map(run, changed)]), None))


def named(uid):
    return Workload(namespace="team", name=uid, uid=uid, job=uid, job_kind="Job", queue="main")


@pytest.mark.parametrize(
    ("recorded", "changed", "stands_out"),
    [
        pytest.param(88, [count - 70 for count in BUSY], True, id="every run is far lower"),
        pytest.param(88, [count - 3 for count in BUSY], False, id="the runs overlap"),
        pytest.param(88, [20] * 8 + [86], False, id="one pair goes the other way"),
        pytest.param(15, [count - 70 for count in BUSY], False, id="the recording is lower still"),
    ],
)
def test_a_difference_stands_out_only_if_the_runs_and_the_recording_agree(recorded, changed, stands_out):
    difference = preemptions(recorded, BUSY, changed)
    assert (difference.stands_out, difference.inconclusive) == (stands_out, not stands_out)
    assert (difference.baseline, difference.baseline_interval.low, difference.baseline_interval.high) == (88, 70, 130)


def test_chance_alone_next_to_never_stands_out():
    chance = random.Random(1)

    def draws():
        return [round(chance.lognormvariate(4.5, 0.2)) for _ in range(9)]

    assert sum(preemptions(draws()[0], draws(), draws()).stands_out for _ in range(500)) <= 1


def test_only_a_job_that_was_preempted_is_spared():
    recorded = run(hit=(1, 1), lucky=(1, 0), sometimes=(1, 1))
    baseline = [run(hit=(1, 2), lucky=(1, 1), sometimes=(1, number % 2)) for number in range(9)]
    changed = [run(hit=(1, 0), lucky=(1, 0), sometimes=(1, 0))] * 9
    assert [job.workload.name for job in job_changes(Outcomes(recorded, baseline, changed), named).spared] == ["hit"]


def test_a_job_is_later_only_if_it_is_in_any_two_runs():
    baseline = [run(late=(10 + number,), unsure=(10 + number,)) for number in range(9)]
    changed = [run(late=(60,), unsure=(15 + number,)) for number in range(9)]
    (job,) = job_changes(Outcomes(baseline[0], baseline, changed), named).delayed
    assert (job.workload.name, job.changed.admitted_at) == ("late", datetime.fromtimestamp(60, UTC))
