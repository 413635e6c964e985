"""Kueue's rules.

The arithmetic is in `tree`, `ledger` and `shares`, and what differs by version is in `versions`.
`decision` makes one head's decision from `flavors`, `classical` and `fair`, and `heads` orders the heads.
The other modules ask those questions:
`verdicts`, `choice` and `advice` about a preemption, `exposure` about a running workload,
`why_not_in_line`, `waiting` and `barriers` about a waiting one, and `lint` about the configuration.
"""
