"""Each scheduler's arithmetic and decisions, as pure functions over values. Nothing here is public.

- `kueue/` and `volcano/` hold the rules of one scheduler each, in that scheduler's own words.
- `terms` has the few types that all schedulers share.
- `nodes` says which nodes a pod can use and what is free on them, with `selectors` for labels and tolerations.
- `loops` says what counts as a preemption loop.
"""
