"""The reasons of Kueue's `Preempted` condition."""

IN_QUEUE = "InClusterQueue"
IN_COHORT = "InCohort"
RECLAMATION = "InCohortReclamation"
FAIR_SHARING = "InCohortFairSharing"
WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
REASONS = (IN_QUEUE, RECLAMATION, FAIR_SHARING, WHILE_BORROWING)
