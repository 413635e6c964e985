"""Each scheduler's arithmetic and decisions, as pure functions over values. Nothing here is public.

- `kueue/` and `volcano/` hold the rules of one scheduler each, in that scheduler's own words.
- `terms` has the few types that all schedulers share.
- `loops` says what counts as a preemption loop.
"""
