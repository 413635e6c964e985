"""Why a workload waits. Each of the first three gives a `Diagnosis`, which `diagnosis` defines.

- `eligibility` is asked first: does Kueue try to find quota for the workload at all?
- `in_line` runs the rules for a workload that Kueue does try.
- `messages` reads what Kueue itself said, which is all there is when the queue was not recorded.
- `shortfalls` says how much quota is missing, `barriers` why preemption does not help, and `remedies` what would.
"""
