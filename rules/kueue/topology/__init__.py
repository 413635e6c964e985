"""Topology-aware scheduling: where on the nodes a workload's pods have room. Start at `room`.

- `domains` groups a flavor's nodes into blocks, racks or whatever levels its Topology has.
- `pods` is what has to be placed, and what a workload holds once it has been.
- `counts` says how many of those pods each domain has room for, and `placement` chooses among the domains.
- `room` keeps track of what the workloads hold.
- `replacement` finds another node for the pods of one that failed.

Kueue has this in pkg/cache/scheduler/tas_flavor_snapshot.go, unless another file is named.
"""
