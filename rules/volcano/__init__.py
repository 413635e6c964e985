"""Volcano's rules. A "group" is a PodGroup. Go files and functions are those of Volcano v1.15.1.

What a decision is made from:

- `setup` is what an administrator has configured, and `groups` is what the scheduler knows of a PodGroup.
- `accounts` holds one queue's limits and totals, and `limits` works those limits out.
- `snapshot` puts them together for all queues.

The questions that we answer from a snapshot:

- `enqueue` says whether a Pending PodGroup is admitted.
- `waiting` says why a PodGroup waits, with `suitability` for which nodes its pods may use, and `placement` for whether
  they can fit there.
- `evicting` judges an eviction, and infers whom it was for.
- `lint` checks the configuration.
"""
