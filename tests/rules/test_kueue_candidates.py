"""Whom Kueue may preempt, and in which order. The preemptor has priority 100 and was queued at second 1000."""

from queuewhy.rules.kueue.preemption.candidates import candidates
from support.victims import CPU, GPU, SPOT_GPU, policy, queue, row, table, workload


@table(
    row(
        "Never spares the whole queue",
        queues=[queue("ours", 1)],
        admitted=[workload("low", "ours", 1)],
        policy=policy(within_queue="Never"),
        expected=set(),
    ),
    row(
        "LowerPriority in the queue needs a strictly lower priority",
        queues=[queue("ours", 3)],
        admitted=[
            workload("lower", "ours", 1, priority=99),
            workload("equal", "ours", 1, priority=100, created=2000),
            workload("higher", "ours", 1, priority=101),
        ],
        expected={"lower"},
    ),
    row(
        "LowerOrNewerEqualPriority takes an equal only if it is strictly newer",
        queues=[queue("ours", 3)],
        admitted=[
            workload("older", "ours", 1, priority=100, created=999),
            workload("same-age", "ours", 1, priority=100, created=1000),
            workload("newer", "ours", 1, priority=100, created=1001),
        ],
        policy=policy(within_queue="LowerOrNewerEqualPriority"),
        expected={"newer"},
    ),
    row(
        "age does not count between different priorities",
        queues=[queue("ours", 2)],
        admitted=[
            workload("old-and-lower", "ours", 1, priority=99),
            workload("new-and-higher", "ours", 1, priority=101, created=2000),
        ],
        policy=policy(within_queue="LowerOrNewerEqualPriority"),
        expected={"old-and-lower"},
    ),
    row(
        "the timestamp buffer wants more than five minutes",
        queues=[queue("ours", 2)],
        admitted=[
            workload("on-the-edge", "ours", 1, priority=100, created=1300),
            workload("past-it", "ours", 1, priority=100, created=1301),
        ],
        policy=policy(within_queue="LowerOrNewerEqualPriority"),
        gates={"SchedulerTimestampPreemptionBuffer": True},
        expected={"past-it"},
    ),
    row(
        "Never spares every borrower",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[workload("own", "ours", 1), workload("borrower", "theirs", 1)],
        policy=policy(reclaim="Never"),
        expected={"own"},
    ),
    row(
        "LowerPriority in the cohort needs a strictly lower priority",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[workload("lower", "theirs", 1, priority=99), workload("equal", "theirs", 1, priority=100)],
        policy=policy(reclaim="LowerPriority"),
        expected={"lower"},
    ),
    row(
        "Any reaches a higher priority, but only in another queue",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[workload("own", "ours", 1, priority=500), workload("borrower", "theirs", 1, priority=500)],
        policy=policy(reclaim="Any"),
        expected={"borrower"},
    ),
    row(
        "a queue exactly at its nominal quota is safe, and one above it risks all its workloads",
        queues=[queue("ours", 1), queue("full", 2), queue("over", 2)],
        admitted=[workload("safe", "full", 2), workload("first", "over", 2), workload("second", "over", 1)],
        expected={"first", "second"},
    ),
    row(
        "borrowing an uncontested resource exposes nobody",
        queues=[queue("ours", {GPU: 1, CPU: 4}), queue("theirs", {GPU: 1, CPU: 0})],
        admitted=[workload("own", "ours", 1), workload("cpu-borrower", "theirs", {GPU: 1, CPU: 2})],
        request={GPU: 1, CPU: 1},
        contested=(GPU,),
        expected={"own"},
    ),
    row(
        "a candidate holds the contested resource in the contested flavor",
        queues=[queue("ours", {GPU: 1, SPOT_GPU: 1, CPU: 1})],
        admitted=[
            workload("reserved", "ours", {GPU: 1}),
            workload("spot", "ours", {SPOT_GPU: 1}),
            workload("cpu-only", "ours", {CPU: 1}),
        ],
        expected={"reserved"},
    ),
    row(
        "a borrower in another tree is out of reach",
        queues=[queue("ours", 1), queue("lender", 1, parent="elsewhere"), queue("theirs", parent="elsewhere")],
        admitted=[workload("own", "ours", 1), workload("stranger", "theirs", 1)],
        expected={"own"},
    ),
    row(
        "a stopped queue loses nothing",
        queues=[queue("ours", 2), queue("stopped", stop_policy="Hold"), queue("active")],
        admitted=[workload("held", "stopped", 1), workload("borrower", "active", 1)],
        expected={"borrower"},
    ),
    row(
        "a boost counts under its gate",
        queues=[queue("ours", 2)],
        admitted=[workload("boosted", "ours", 1, priority=90, boost=10), workload("plain", "ours", 1, priority=90)],
        gates={"PriorityBoost": True},
        expected={"plain"},
    ),
    row(
        "a boost is ignored without its gate",
        queues=[queue("ours", 1)],
        admitted=[workload("boosted", "ours", 1, priority=90, boost=10)],
        expected={"boosted"},
    ),
    row(
        "each proposed threshold includes its own value",
        queues=[queue("ours", 4), queue("theirs")],
        admitted=[
            workload("own-10", "ours", 1, priority=10),
            workload("own-11", "ours", 1, priority=11),
            workload("borrower-20", "theirs", 1, priority=20),
            workload("borrower-21", "theirs", 1, priority=21),
        ],
        policy=policy(within_threshold=10, reclaim_threshold=20),
        expected={"own-10", "borrower-20"},
    ),
)
def test_who_is_a_candidate(scenario, expected):
    assert {holding.uid for holding in candidates(*scenario.prepare())} == expected


# In each row, the criteria that rank lower would give the opposite order.
@table(
    row(
        "already evicted, before another queue",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[
            workload("borrower", "theirs", 1, priority=1, reserved_at=20),
            workload("leaving", "ours", 1, priority=2, reserved_at=10, evicted=True),
        ],
        expected=["leaving", "borrower"],
    ),
    row(
        "another queue, before a lower priority",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[
            workload("own", "ours", 1, priority=1, reserved_at=20),
            workload("stranger", "theirs", 1, priority=2, reserved_at=10),
        ],
        expected=["stranger", "own"],
    ),
    row(
        "lower priority, before a later reservation",
        queues=[queue("ours", 2)],
        admitted=[
            workload("high", "ours", 1, priority=1, reserved_at=20),
            workload("low", "ours", 1, priority=-1, reserved_at=10),
        ],
        expected=["low", "high"],
    ),
    row(
        "later reservation, before a smaller UID and whatever the creation time",
        queues=[queue("ours", 2)],
        admitted=[
            workload("early", "ours", 1, reserved_at=10, created=5),
            workload("late", "ours", 1, reserved_at=20, created=1),
        ],
        expected=["late", "early"],
    ),
    row(
        "smaller UID, whatever the size",
        queues=[queue("ours", 6)],
        admitted=[workload("c", "ours", 1), workload("b", "ours", 3), workload("a", "ours", 2)],
        expected=["a", "b", "c"],
    ),
    row(
        "the workloads of other queues are mixed, not grouped by queue",
        queues=[queue("ours", 3), queue("left"), queue("right")],
        admitted=[
            workload("left-high", "left", 1, priority=3),
            workload("left-low", "left", 1, priority=1),
            workload("right-middle", "right", 1, priority=2),
        ],
        expected=["left-low", "right-middle", "left-high"],
    ),
)
def test_which_candidate_goes_first(scenario, expected):
    assert [holding.uid for holding in candidates(*scenario.prepare())] == expected
