"""Holds a recorded preemption against the rules. Start at `verdicts`.

- `evidence` is what the recording has to provide.
- `states` lists those that Kueue may have seen, and `overlaps` adds those within a cycle.
- `snapshots` makes each state from the last, and `reruns` runs the rules again on each.
- `allowed` lists the reasons that the rules leave open, whether or not a rerun chooses the victim.
- `verdicts` concludes from those: reproduced, consistent, unverifiable or contradicted.
- `choice` says why this victim was taken and not another, and `advice` what would have saved it.
"""
