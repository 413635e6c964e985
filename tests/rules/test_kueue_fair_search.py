"""Whom Kueue preempts under fair sharing. Each expected value is worked by hand.

Unless a row says otherwise, the preemptor has priority 100, may take lower priorities in its own queue, may reclaim
from any priority, and has both strategies. With one resource all shares have the same denominator, so the notes give
a share as the GPUs borrowed. The preemptor's share includes its request.
"""

from support.victims import (
    CPU,
    FAIR_SHARING,
    GPU,
    IN_QUEUE,
    RECLAMATION,
    WHILE_BORROWING,
    cohort,
    policy,
    pool,
    queue,
    row,
    table,
    workload,
)

FINAL_SHARE_ONLY = ("LessThanOrEqualToFinalShare",)
INITIAL_SHARE_ONLY = ("LessThanInitialShare",)


@table(
    row(
        "the highest share loses, though another queue has lower priorities",
        queues=[pool(10), queue("ours"), queue("left"), queue("right")],
        admitted=[
            workload("left-a", "left", 2),
            workload("left-b", "left", 2),
            workload("right-a", "right", 2, priority=50),
            workload("right-b", "right", 4, priority=60),
        ],
        request=2,
        expected={"right-a": FAIR_SHARING},
    ),
    row(
        "shares are compared anew after each victim",
        queues=[pool(14), queue("ours"), queue("left"), queue("right")],
        admitted=[
            workload("left-a", "left", 3),
            workload("left-b", "left", 1),
            workload("left-c", "left", 4),
            workload("right-a", "right", 1),
            workload("right-b", "right", 5),
        ],
        request=4,
        # Left falls from 8 to 5, which is below right's 6.
        expected={"left-a": FAIR_SHARING, "right-a": FAIR_SHARING},
    ),
    row(
        "only what is borrowed counts",
        queues=[pool(4), queue("ours"), queue("rich", 6), queue("poor")],
        admitted=[
            workload("rich-a", "rich", 1),
            workload("rich-b", "rich", 6),
            workload("poor-a", "poor", 1, priority=50),
            workload("poor-b", "poor", 2, priority=50),
        ],
        request=1,
        # Rich uses 7 but borrows 1. Poor borrows 3.
        expected={"poor-a": FAIR_SHARING},
    ),
    row(
        "a weight divides the share",
        queues=[pool(10), queue("ours"), queue("heavy", weight=2), queue("light")],
        admitted=[
            workload("heavy-a", "heavy", 1),
            workload("heavy-b", "heavy", 5),
            workload("light-a", "light", 1),
            workload("light-b", "light", 3),
        ],
        request=1,
        # 6 / 2 is below 4 / 1.
        expected={"light-a": FAIR_SHARING},
    ),
    row(
        "a borrower of weight zero goes first",
        queues=[pool(10), queue("ours"), queue("big"), queue("weightless", weight=0)],
        admitted=[
            workload("big-a", "big", 1),
            workload("big-b", "big", 7),
            workload("weightless-a", "weightless", 1),
            workload("weightless-b", "weightless", 1),
        ],
        request=1,
        expected={"weightless-a": FAIR_SHARING},
    ),
    row(
        "the dominant resource counts even if it is not contested",
        queues=[pool({GPU: 10, CPU: 10}), queue("ours"), queue("left"), queue("right", {GPU: 0, CPU: 0})],
        admitted=[
            workload("left-a", "left", 1),
            workload("left-b", "left", 5),
            workload("right-a", "right", 1),
            workload("right-b", "right", {GPU: 3, CPU: 9}),
        ],
        request=1,
        # Left has 6/10 of the GPUs, and right 9/10 of the CPUs.
        expected={"right-a": FAIR_SHARING},
    ),
    row(
        "equal shares go by the order of their first candidates",
        queues=[pool(8), queue("ours"), queue("left"), queue("right")],
        admitted=[
            workload("left-a", "left", 2, priority=2),
            workload("left-b", "left", 2, priority=3),
            workload("right-a", "right", 2, priority=1),
            workload("right-b", "right", 2, priority=4),
        ],
        request=2,
        expected={"right-a": FAIR_SHARING},
    ),
    row(
        "shares are not rounded",
        queues=[pool(10_000), queue("ours"), queue("left"), queue("right"), queue("third")],
        admitted=[
            workload("left-small", "left", 1, priority=2),
            workload("left-large", "left", 4004, priority=9),
            workload("right-small", "right", 1, priority=1),
            workload("right-large", "right", 4000, priority=9),
            workload("rest", "third", 1994),
        ],
        request=1,
        # In thousandths, 400.5 against 400.1.
        expected={"left-small": FAIR_SHARING},
    ),
    row(
        "the request can make the preemptor's own queue the highest",
        queues=[pool(10), queue("ours"), queue("theirs")],
        admitted=[
            workload("own", "ours", 3, priority=50),
            workload("equal", "ours", 1, priority=100),
            workload("borrower-a", "theirs", 3),
            workload("borrower-b", "theirs", 3),
        ],
        request=3,
        # 4 + 3 against 6.
        expected={"own": IN_QUEUE},
    ),
    row(
        "a queue that borrows something else stays a target below its nominal GPUs",
        queues=[pool({GPU: 2, CPU: 10}), queue("ours"), queue("theirs", {GPU: 2, CPU: 0}), queue("third")],
        admitted=[
            workload("small", "theirs", 1, priority=1),
            workload("large", "theirs", 2, priority=2),
            workload("cpu-borrower", "theirs", {CPU: 9}),
            workload("protected", "third", 1, priority=500),
        ],
        request=2,
        policy=policy(reclaim="LowerPriority"),
        # Their share stays at 9/10 for CPUs, against our 2/4. Both GPU workloads are taken, and small is put back.
        expected={"large": FAIR_SHARING},
    ),
    row(
        "a borrower is a target even if its share is 0",
        queues=[queue("ours", 2, lending_limit=0), queue("theirs")],
        admitted=[workload("borrower", "theirs", 2)],
        request=2,
        # The lending limit was lowered to 0 after the loan. With nothing lendable, there is no share.
        expected={"borrower": RECLAMATION},
    ),
    row(
        "a queue without a cohort takes its own workloads",
        queues=[queue("ours", 4, parent=None)],
        admitted=[workload("high", "ours", 2, priority=2), workload("low", "ours", 2, priority=1)],
        request=2,
        expected={"low": IN_QUEUE},
    ),
)
def test_which_queue_loses(scenario, expected):
    assert scenario.victims(fair_sharing=True) == expected


@table(
    row(
        "the final share may equal the preemptor's",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("first", "theirs", 2), workload("second", "theirs", 2)],
        request=2,
        strategies=FINAL_SHARE_ONLY,
        expected={"first": FAIR_SHARING},
    ),
    row(
        "the final share may not fall below the preemptor's",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("whole", "theirs", 4)],
        request=2,
        strategies=FINAL_SHARE_ONLY,
        expected={},
    ),
    row(
        "by default the initial share is the fallback",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("whole", "theirs", 4)],
        request=2,
        expected={"whole": FAIR_SHARING},
    ),
    row(
        "a candidate that is too large is passed over for a later one",
        queues=[pool(8), queue("ours"), queue("theirs")],
        admitted=[
            workload("own", "ours", 1, priority=100),
            workload("large", "theirs", 5, priority=1),
            workload("small", "theirs", 2, priority=2),
        ],
        request=2,
        # Our share is 3. Theirs would be 2 without large, and 5 without small.
        expected={"small": FAIR_SHARING},
    ),
    row(
        "the initial share alone takes the first candidate, however large",
        queues=[pool(8), queue("ours"), queue("theirs")],
        admitted=[
            workload("own", "ours", 1, priority=100),
            workload("large", "theirs", 5, priority=1),
            workload("small", "theirs", 2, priority=2),
        ],
        request=2,
        strategies=INITIAL_SHARE_ONLY,
        expected={"large": FAIR_SHARING},
    ),
    row(
        "the initial share has to be strictly higher",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("own", "ours", 1, priority=100), workload("borrower", "theirs", 3)],
        request=2,
        # 1 + 2 against 3.
        expected={},
    ),
    row(
        "the fallback builds on the victims of the first strategy",
        queues=[pool(10), queue("ours"), queue("left"), queue("right")],
        admitted=[
            workload("left-a", "left", 1),
            workload("left-protected", "left", 4, priority=500),
            workload("right-a", "right", 3),
            workload("right-protected", "right", 2, priority=500),
        ],
        request=4,
        policy=policy(reclaim="LowerPriority"),
        # Left ends at 4, level with us. Right would end at 2, and passes only by its initial 5.
        expected={"left-a": FAIR_SHARING, "right-a": FAIR_SHARING},
    ),
    row(
        "a victim that a later one makes needless is put back",
        queues=[pool(10), queue("ours"), queue("theirs")],
        admitted=[
            workload("small", "theirs", 1, priority=1),
            workload("medium", "theirs", 3, priority=2),
            workload("large", "theirs", 6, priority=3),
        ],
        request=3,
        expected={"medium": FAIR_SHARING},
    ),
    row(
        "the fallback takes at most one workload from a queue",
        queues=[pool(10), queue("ours"), queue("theirs")],
        admitted=[
            workload("own", "ours", 2),
            workload("first", "theirs", 2),
            workload("second", "theirs", 2),
            workload("protected", "theirs", 4, priority=500),
        ],
        request=5,
        policy=policy(reclaim="LowerPriority"),
        # Both are set aside, as 8 - 2 is below our 2 + 5. Then own goes, and first passes with 5 against 8. That
        # frees only 4. Second would pass too, with 5 against 6, but is not asked.
        expected={},
    ),
    row(
        "borrowWithinCohort does not override the shares",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("own", "ours", 1, priority=100), workload("borrower", "theirs", 3)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        expected={},
    ),
    row(
        "a request within nominal quota skips the shares",
        queues=[queue("ours", {GPU: 2, CPU: 0}), queue("theirs", {GPU: 2, CPU: 10})],
        admitted=[
            workload("cpu-borrower", "ours", {CPU: 9}),
            workload("first", "theirs", 2),
            workload("second", "theirs", 2),
        ],
        request=2,
        # Our share is 9/10 for CPUs, and theirs only 2/4 for GPUs.
        expected={"first": RECLAMATION},
    ),
    row(
        "with that gate off the shares decide even within nominal quota",
        queues=[queue("ours", {GPU: 2, CPU: 0}), queue("theirs", {GPU: 2, CPU: 10})],
        admitted=[
            workload("cpu-borrower", "ours", {CPU: 9}),
            workload("first", "theirs", 2),
            workload("second", "theirs", 2),
        ],
        request=2,
        gates={"FairSharingPreemptWithinNominal": False},
        # Our share is 9/10 for CPUs, and theirs only 2/4 for GPUs.
        expected={},
    ),
    row(
        "only contested resources have to be within nominal quota",
        queues=[queue("ours", {GPU: 2, CPU: 0}), queue("theirs", {GPU: 2, CPU: 10})],
        admitted=[workload("first", "theirs", 2), workload("second", "theirs", 2)],
        request={GPU: 2, CPU: 9},
        contested=(GPU,),
        expected={"first": RECLAMATION},
    ),
)
def test_whether_a_victim_is_fair(scenario, expected):
    assert scenario.victims(fair_sharing=True) == expected


@table(
    row(
        "the walk enters the highest cohort, not the highest queue",
        queues=[
            pool(12),
            queue("ours"),
            queue("alone"),
            cohort("other"),
            queue("left", parent="other"),
            queue("right", parent="other"),
        ],
        admitted=[
            workload("alone-a", "alone", 1),
            workload("alone-b", "alone", 4),
            workload("left-a", "left", 1),
            workload("left-b", "left", 3),
            workload("right-a", "right", 3),
        ],
        request=1,
        # The cohort's 7 is above 5. Inside it, 4 is above 3.
        expected={"left-a": FAIR_SHARING},
    ),
    row(
        "a cohort goes before a queue of equal share",
        queues=[pool(8), queue("ours"), queue("alone"), cohort("other"), queue("inner", parent="other")],
        admitted=[
            workload("alone-a", "alone", 2),
            workload("alone-b", "alone", 2),
            workload("inner-a", "inner", 2, priority=50),
            workload("inner-b", "inner", 2, priority=50),
        ],
        request=2,
        expected={"inner-a": FAIR_SHARING},
    ),
    row(
        "a sibling's use counts against the preemptor",
        queues=[
            pool(10),
            cohort("team"),
            queue("ours", parent="team"),
            queue("sibling", parent="team"),
            queue("theirs"),
        ],
        admitted=[
            workload("protected", "sibling", 5, priority=500),
            workload("small", "theirs", 1),
            workload("large", "theirs", 4),
        ],
        request=1,
        policy=policy(reclaim="LowerPriority"),
        # The team's 5 + 1 is compared with their 5, not our queue's 1.
        expected={},
    ),
    row(
        "a sibling's use counts against the victim",
        queues=[pool(6), queue("ours"), cohort("other"), queue("left", parent="other"), queue("right", parent="other")],
        admitted=[workload("exposed", "left", 2), workload("protected", "right", 4, priority=500)],
        request=2,
        policy=policy(reclaim="LowerPriority"),
        strategies=FINAL_SHARE_ONLY,
        # Left would end at 0, but its cohort ends at 4, against our 2.
        expected={"exposed": FAIR_SHARING},
    ),
    row(
        "siblings are compared inside a cohort that borrows nothing",
        queues=[cohort("team", 4), queue("ours", parent="team"), queue("sibling", parent="team")],
        admitted=[workload("first", "sibling", 2), workload("second", "sibling", 2)],
        request=2,
        expected={"first": FAIR_SHARING},
    ),
    row(
        "a cohort within its quota shields its queues even from reclamation",
        queues=[queue("ours", 2), cohort("other", 4), queue("inner", parent="other"), queue("theirs")],
        admitted=[workload("insider", "inner", 4), workload("protected", "theirs", 2, priority=500)],
        request=2,
        policy=policy(reclaim="LowerPriority"),
        expected={},
    ),
)
def test_in_a_tree_of_cohorts(scenario, expected):
    assert scenario.victims(fair_sharing=True) == expected


@table(
    row(
        "v0.16.2 says fair sharing even within nominal quota",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[workload("borrower", "theirs", 2)],
        request=2,
        version="0.16.2",
        expected={"borrower": FAIR_SHARING},
    ),
    row(
        "v0.15.6 has the backport that says reclamation",
        queues=[queue("ours", 2), queue("theirs")],
        admitted=[workload("borrower", "theirs", 2)],
        request=2,
        version="0.15.6",
        expected={"borrower": RECLAMATION},
    ),
    row(
        "v0.16.3 passes over a borrower whose share is 0",
        queues=[queue("ours", 2, lending_limit=0), queue("theirs")],
        admitted=[workload("borrower", "theirs", 2)],
        request=2,
        version="0.16.3",
        # The lending limit was lowered to 0 after the loan. With nothing lendable, there is no share.
        expected={},
    ),
    row(
        "v0.13.4 rounds close shares into a tie",
        queues=[pool(10_000), queue("ours"), queue("left"), queue("right"), queue("third")],
        admitted=[
            workload("left-small", "left", 1, priority=2),
            workload("left-large", "left", 4004, priority=9),
            workload("right-small", "right", 1, priority=1),
            workload("right-large", "right", 4000, priority=9),
            workload("rest", "third", 1994),
        ],
        request=1,
        version="0.13.4",
        # 400.5 and 400.1 thousandths both become 400, so priority decides.
        expected={"right-small": FAIR_SHARING},
    ),
    row(
        "v0.10.1 lets borrowWithinCohort override the shares",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("own", "ours", 1, priority=100), workload("borrower", "theirs", 3)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        version="0.10.1",
        # 1 + 2 against 3 passes neither strategy.
        expected={"borrower": WHILE_BORROWING},
    ),
    row(
        "v0.10.3 does not",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("own", "ours", 1, priority=100), workload("borrower", "theirs", 3)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        version="0.10.3",
        expected={},
    ),
    row(
        "v0.10.1 still says fair sharing where the shares allow it",
        queues=[pool(4), queue("ours"), queue("theirs")],
        admitted=[workload("first", "theirs", 2), workload("second", "theirs", 2)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        version="0.10.1",
        expected={"first": FAIR_SHARING},
    ),
    row(
        "v0.10.1 leaves a queue alone once it has given back the contested resource",
        queues=[pool({GPU: 2, CPU: 10}), queue("ours"), queue("theirs", {GPU: 2, CPU: 0}), queue("third")],
        admitted=[
            workload("small", "theirs", 1, priority=1),
            workload("large", "theirs", 2, priority=2),
            workload("cpu-borrower", "theirs", {CPU: 9}),
            workload("protected", "third", 1, priority=500),
        ],
        request=2,
        policy=policy(reclaim="LowerPriority"),
        version="0.10.1",
        # Small frees 1 of the 2, and brings their queue back to its nominal GPUs.
        expected={},
    ),
    row(
        "v0.10.1 ranks the preemptor's queue without its request",
        queues=[pool(7), queue("ours"), queue("theirs")],
        admitted=[workload("own", "ours", 3), workload("borrower", "theirs", 4)],
        request=2,
        policy=policy(borrow="LowerPriority"),
        version="0.10.1",
        # Their 4 come before our 3, though not before our 3 + 2.
        expected={"borrower": WHILE_BORROWING},
    ),
)
def test_in_older_versions(scenario, expected):
    assert scenario.victims(fair_sharing=True) == expected
