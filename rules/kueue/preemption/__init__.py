"""The searches for victims. Start at `search`, which chooses between `classical` and `fair`.

- `candidates` says who may be preempted at all, and `ordering` in which order they are tried.
- `targets` is what a search returns, with the last step that both searches share.
- `reasons` lists the reasons that Kueue gives a victim.
- `exposure` asks the other way round: who could preempt a given workload?
"""
