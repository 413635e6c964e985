"""The quota arithmetic of a cohort tree.

- `tree` links queues and cohorts, and works out what follows from their quotas alone.
- `ledger` counts what they use, and from that what is available and who borrows.
- `shares` turns borrowing into the number that fair sharing compares.
"""
