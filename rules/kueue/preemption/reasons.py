"""The reasons of a victim's `Preempted` condition, from apis/kueue/v1beta2/workload_types.go."""

IN_QUEUE = "InClusterQueue"  # The preemptor is in the victim's own queue.
RECLAMATION = "InCohortReclamation"  # The preemptor takes back quota that its side of the tree has lent.
FAIR_SHARING = "InCohortFairSharing"  # The victim's side of the tree has borrowed more than its share.
WHILE_BORROWING = "InCohortReclaimWhileBorrowing"  # The preemptor's `borrowWithinCohort` reaches the victim.
REASONS = (IN_QUEUE, RECLAMATION, FAIR_SHARING, WHILE_BORROWING)

IN_COHORT = "InCohort"  # Only v0.7 gives this, for any victim in another queue.
