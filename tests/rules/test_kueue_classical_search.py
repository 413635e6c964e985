"""Whom Kueue preempts without fair sharing. Each expected value is worked by hand.

Unless a row says otherwise, the preemptor has priority 100, may take lower priorities in its own queue, may reclaim
from any priority, and may not preempt in order to borrow.
"""

from support.victims import (
    CPU,
    GPU,
    IN_QUEUE,
    RECLAMATION,
    WHILE_BORROWING,
    cohort,
    policy,
    queue,
    row,
    table,
    workload,
)


@table(
    row(
        "the search stops as soon as the request fits",
        queues=[queue("ours", 4, parent=None)],
        admitted=[workload("high", "ours", 2, priority=2), workload("low", "ours", 2, priority=1)],
        request=2,
        expected={"low": IN_QUEUE},
    ),
    row(
        "free quota counts towards the request",
        queues=[queue("ours", 6, parent=None)],
        admitted=[workload("high", "ours", 2, priority=2), workload("low", "ours", 2, priority=1)],
        request=4,
        expected={"low": IN_QUEUE},
    ),
    row(
        "nobody goes if all the candidates are not enough",
        queues=[queue("ours", 4, parent=None)],
        admitted=[workload("low", "ours", 2), workload("equal", "ours", 2, priority=100)],
        request=3,
        expected={},
    ),
    row(
        "a victim that a later one makes needless is put back",
        queues=[queue("ours", 4, parent=None)],
        admitted=[workload("small", "ours", 1, priority=1), workload("large", "ours", 3, priority=2)],
        request=3,
        expected={"large": IN_QUEUE},
    ),
    row(
        "victims are put back in reverse",
        queues=[queue("ours", 5, parent=None)],
        admitted=[
            workload("first", "ours", 1, priority=1),
            workload("second", "ours", 1, priority=2),
            workload("large", "ours", 3, priority=3),
        ],
        request=4,
        # All three free 5, so one of the small ones can stay.
        expected={"first": IN_QUEUE, "large": IN_QUEUE},
    ),
    row(
        "the search is greedy, though one victim would do",
        queues=[queue("ours", 8, parent=None)],
        admitted=[
            workload("first", "ours", 2, priority=1),
            workload("second", "ours", 2, priority=2),
            workload("large", "ours", 4, priority=3),
        ],
        request=4,
        expected={"first": IN_QUEUE, "second": IN_QUEUE},
    ),
    row(
        "every requested resource has to fit",
        queues=[queue("ours", {GPU: 4, CPU: 4}, parent=None)],
        admitted=[workload("trainer", "ours", {GPU: 4, CPU: 1}), workload("loader", "ours", {CPU: 3})],
        request={GPU: 2, CPU: 3},
        expected={"trainer": IN_QUEUE, "loader": IN_QUEUE},
    ),
    row(
        "a borrowing limit forces a victim in an idle cohort",
        queues=[queue("ours", 2, borrowing_limit=1), queue("idle", 10)],
        admitted=[workload("first", "ours", 1), workload("second", "ours", 1)],
        request=2,
        # The queue may hold 2 + 1, so one workload can stay.
        expected={"first": IN_QUEUE},
    ),
    row(
        "a lending limit keeps idle quota out of reach",
        queues=[queue("ours", 2), queue("idle", 10, lending_limit=1)],
        admitted=[workload("first", "ours", 1), workload("second", "ours", 1)],
        request=2,
        # The queue can reach 2 + 1, so one workload can stay.
        expected={"first": IN_QUEUE},
    ),
)
def test_within_the_queue(scenario, expected):
    assert scenario.victims() == expected


@table(
    row(
        "a lender takes its quota back from a higher priority before it touches its own",
        queues=[queue("ours", 4), queue("theirs")],
        admitted=[workload("own", "ours", 2), workload("borrower", "theirs", 2, priority=500)],
        request=2,
        expected={"borrower": RECLAMATION},
    ),
    row(
        "an own workload that is already leaving goes before a borrower",
        queues=[queue("ours", 4), queue("theirs")],
        admitted=[workload("leaving", "ours", 2, evicted=True), workload("borrower", "theirs", 2)],
        request=2,
        expected={"leaving": IN_QUEUE},
    ),
    row(
        "a queue is left alone once it is back within its nominal quota",
        queues=[queue("ours", 4), queue("left", 2), queue("right", 2)],
        admitted=[
            workload("left-a", "left", 2, priority=1),
            workload("left-b", "left", 2, priority=2),
            workload("right-a", "right", 2, priority=3),
            workload("right-b", "right", 2, priority=4),
        ],
        request=4,
        expected={"left-a": RECLAMATION, "right-a": RECLAMATION},
    ),
    row(
        "a preemptor that would borrow cannot reclaim",
        queues=[queue("ours", 4), queue("theirs", 4)],
        admitted=[workload("borrower", "theirs", 8)],
        request=5,
        expected={},
    ),
    row(
        "borrowing an uncontested resource also rules out reclaiming",
        queues=[queue("ours", {GPU: 4, CPU: 2}), queue("theirs", {GPU: 4, CPU: 8})],
        admitted=[workload("borrower", "theirs", 8)],
        request={GPU: 4, CPU: 3},
        contested=(GPU,),
        expected={},
    ),
    row(
        "a queue under its nominal quota first tries not to borrow",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[
            workload("own-small", "ours", 1, priority=1),
            workload("own-large", "ours", 2, priority=2),
            workload("borrower", "theirs", 5, priority=50),
        ],
        request=2,
        # The borrower frees enough, but 3 + 2 is above 4 until own-small goes. Borrowing would take own-large alone.
        expected={"borrower": RECLAMATION, "own-small": IN_QUEUE},
    ),
    row(
        "it then borrows, and takes only its own",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("own", "ours", 3), workload("borrower", "theirs", 3)],
        request=5,
        # 5 never fits a nominal quota of 4. It does fit the 2 that are free and the 3 of its own.
        expected={"own": IN_QUEUE},
    ),
    row(
        "a queue at its nominal quota only tries to borrow",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 4)],
        admitted=[
            workload("own-a", "ours", 2),
            workload("own-b", "ours", 2),
            workload("borrower", "theirs", 4, priority=50),
        ],
        request=4,
        # 2 of the 10 are free. Staying within 4 would cost both of its own workloads.
        expected={"own-a": IN_QUEUE},
    ),
    row(
        "with no candidate elsewhere it only tries to borrow",
        queues=[queue("ours", 4), queue("idle", 1)],
        admitted=[workload("own-a", "ours", 1), workload("own-b", "ours", 2)],
        request=3,
        # 2 + 3 fits the cohort's 5. Staying within 4 would cost own-b.
        expected={"own-a": IN_QUEUE},
    ),
)
def test_reclaiming_in_a_flat_cohort(scenario, expected):
    assert scenario.victims() == expected


@table(
    row(
        "a victim at the threshold is taken",
        queues=[queue("ours", 2), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("borrower", "theirs", 6, priority=10)],
        request=4,
        policy=policy(borrow="LowerPriority", threshold=10),
        expected={"borrower": WHILE_BORROWING},
    ),
    row(
        "a victim above the threshold is not",
        queues=[queue("ours", 2), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("borrower", "theirs", 6, priority=11)],
        request=4,
        policy=policy(borrow="LowerPriority", threshold=10),
        expected={},
    ),
    row(
        "with no threshold any lower priority is taken",
        queues=[queue("ours", 2), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("borrower", "theirs", 6, priority=99)],
        request=4,
        policy=policy(borrow="LowerPriority"),
        expected={"borrower": WHILE_BORROWING},
    ),
    row(
        "an equal priority is safe even under the threshold",
        queues=[queue("ours", 2), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("borrower", "theirs", 6, priority=100)],
        request=4,
        policy=policy(borrow="LowerPriority", threshold=500),
        expected={},
    ),
    row(
        "within nominal quota the reason is reclamation even under the threshold",
        queues=[queue("ours", 4), queue("theirs", 4)],
        admitted=[workload("borrower", "theirs", 8)],
        request=4,
        policy=policy(borrow="LowerPriority", threshold=10),
        expected={"borrower": RECLAMATION},
    ),
    row(
        "borrowing is tried first",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[
            workload("own-small", "ours", 1, priority=1),
            workload("own-large", "ours", 2, priority=2),
            workload("borrower", "theirs", 5, priority=50),
        ],
        request=2,
        policy=policy(borrow="LowerPriority", threshold=10),
        # Not borrowing would work too, at the cost of the borrower and own-small.
        expected={"own-large": IN_QUEUE},
    ),
    row(
        "the second attempt gives up borrowing to reach above the threshold",
        queues=[queue("ours", 4), queue("theirs", 4)],
        admitted=[workload("own", "ours", 2), workload("borrower", "theirs", 6, priority=50)],
        request=4,
        policy=policy(borrow="LowerPriority", threshold=10),
        # Its own workload frees only 2. With both gone, the 4 are within its nominal quota.
        expected={"borrower": RECLAMATION, "own": IN_QUEUE},
    ),
)
def test_borrow_within_cohort(scenario, expected):
    assert scenario.victims() == expected


@table(
    row(
        "a queue with no quota reclaims what its cohort has lent",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("theirs")],
        admitted=[workload("outsider", "theirs", 4, priority=500)],
        request=4,
        expected={"outsider": RECLAMATION},
    ),
    row(
        "a request beyond the cohort's quota has no advantage",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("theirs", 2)],
        admitted=[workload("outsider", "theirs", 6)],
        request=5,
        expected={},
    ),
    row(
        "the cohort's advantage does not hold against a sibling",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("sibling", parent="team"), queue("theirs")],
        admitted=[workload("insider", "sibling", 2), workload("outsider", "theirs", 2, priority=500)],
        request=2,
        expected={"outsider": RECLAMATION},
    ),
    row(
        "a candidate under the advantage goes before a lower priority under the threshold",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("sibling", parent="team"), queue("theirs")],
        admitted=[workload("insider", "sibling", 2), workload("outsider", "theirs", 2, priority=50)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        expected={"outsider": RECLAMATION},
    ),
    row(
        "an advantage gained at the queue survives a full cohort above it",
        queues=[
            cohort("team"),
            queue("ours", 2, parent="team"),
            queue("sibling", parent="team"),
            queue("theirs"),
            queue("idle", 2),
        ],
        admitted=[workload("insider", "sibling", 2, priority=50), workload("outsider", "theirs", 2)],
        request=2,
        # The team has no room, with 2 of 2 in use. Both are still under the advantage, so priority decides.
        expected={"outsider": RECLAMATION},
    ),
    row(
        "what a lending limit keeps back is not asked of the cohort",
        queues=[cohort("team", 2), queue("ours", 2, parent="team", lending_limit=0), queue("theirs")],
        admitted=[workload("outsider", "theirs", 2)],
        request=4,
        # The queue covers 2 itself, and the other 2 fit the team's quota.
        expected={"outsider": RECLAMATION},
    ),
    row(
        "with the advantage borrowing is tried first",
        queues=[cohort("team", 2), queue("ours", 2, parent="team"), queue("theirs")],
        admitted=[workload("own", "ours", 1), workload("outsider", "theirs", 3)],
        request=2,
        # 1 + 2 fits the team's 4. Staying within the queue's 2 would cost its own workload as well.
        expected={"outsider": RECLAMATION},
    ),
    row(
        "a queue at its nominal quota in one contested resource gets no second attempt",
        queues=[
            cohort("team", {GPU: 2, CPU: 2}),
            queue("ours", {GPU: 2, CPU: 2}, parent="team"),
            queue("sibling", parent="team"),
            queue("theirs"),
        ],
        admitted=[
            workload("own", "ours", {GPU: 2}),
            workload("insider", "sibling", {CPU: 2}),
            workload("outsider", "theirs", {GPU: 2}),
            workload("protected", "theirs", {CPU: 2}, priority=500),
        ],
        request={GPU: 2, CPU: 2},
        policy=policy(reclaim="LowerPriority"),
        # Only the insider could free CPUs. The advantage does not cover it, so it is safe while the queue may borrow.
        expected={},
    ),
    row(
        "a cohort within its quota shields a queue that borrows inside it",
        queues=[queue("ours", 2), cohort("other", 4), queue("inner", parent="other"), queue("theirs")],
        admitted=[workload("insider", "inner", 4), workload("borrower", "theirs", 2, priority=50)],
        request=2,
        expected={"borrower": RECLAMATION},
    ),
    row(
        "a cohort is left alone once it is back within its quota",
        queues=[queue("ours", 4), cohort("other", 2), queue("inner", parent="other"), queue("theirs")],
        admitted=[
            workload("inner-a", "inner", 2, priority=1),
            workload("inner-b", "inner", 2, priority=2),
            workload("borrower", "theirs", 2, priority=3),
        ],
        request=4,
        expected={"inner-a": RECLAMATION, "borrower": RECLAMATION},
    ),
)
def test_in_a_tree_of_cohorts(scenario, expected):
    assert scenario.victims() == expected


@table(
    row(
        "a cohort's quota gives no advantage",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("theirs")],
        admitted=[workload("outsider", "theirs", 4, priority=500)],
        request=4,
        version="0.11.0",
        expected={},
    ),
    row(
        "a cohort shields nobody",
        queues=[queue("ours", 2), cohort("other", 4), queue("inner", parent="other"), queue("theirs")],
        admitted=[workload("insider", "inner", 4), workload("borrower", "theirs", 2, priority=50)],
        request=2,
        version="0.11.0",
        expected={"insider": RECLAMATION},
    ),
    row(
        "the threshold sets the reason even within nominal quota",
        queues=[queue("ours", 4), queue("theirs", 4)],
        admitted=[workload("borrower", "theirs", 8)],
        request=4,
        version="0.11.0",
        policy=policy(borrow="LowerPriority", threshold=10),
        expected={"borrower": WHILE_BORROWING},
    ),
    row(
        "a victim above the threshold ends borrowing for the rest of the attempt",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[
            workload("own-small", "ours", 1, priority=1),
            workload("own-large", "ours", 2, priority=2),
            workload("borrower", "theirs", 5, priority=50),
        ],
        request=2,
        version="0.11.0",
        policy=policy(borrow="LowerPriority", threshold=10),
        # The borrower frees enough, but 3 + 2 is above 4 until own-small goes.
        expected={"borrower": RECLAMATION, "own-small": IN_QUEUE},
    ),
    row(
        "a queue at its nominal quota drops the candidates above the threshold",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 4)],
        admitted=[
            workload("own-a", "ours", 2),
            workload("own-b", "ours", 2),
            workload("borrower", "theirs", 4, priority=50),
        ],
        request=4,
        version="0.11.0",
        policy=policy(borrow="LowerPriority", threshold=10),
        # 2 of the 10 are free. Taking the borrower would end borrowing, and cost both of its own workloads.
        expected={"own-a": IN_QUEUE},
    ),
    row(
        "without borrowWithinCohort it first tries not to borrow",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[
            workload("own-small", "ours", 1, priority=1),
            workload("own-large", "ours", 2, priority=2),
            workload("borrower", "theirs", 5, priority=50),
        ],
        request=2,
        version="0.11.0",
        # Borrowing would take own-large alone.
        expected={"borrower": RECLAMATION, "own-small": IN_QUEUE},
    ),
    row(
        "it then borrows, and takes only its own",
        queues=[queue("ours", 4), queue("theirs", 2), queue("idle", 2)],
        admitted=[workload("own", "ours", 3), workload("borrower", "theirs", 3)],
        request=5,
        version="0.11.0",
        # 5 never fits a nominal quota of 4. It does fit the 2 that are free and the 3 of its own.
        expected={"own": IN_QUEUE},
    ),
)
def test_before_the_search_knew_the_tree(scenario, expected):
    assert scenario.victims() == expected
