"""Kueue's rules.

The arithmetic is in `tree`, `ledger` and `shares`, and what differs by version is in `versions`.
`decision` makes one head's decision from `flavors`, `classical` and `fair`, and `heads` orders the heads.
The other modules ask those questions: `verification`, `choice`, `advice`, `exposure`, `waiting` and `lint`.
"""
