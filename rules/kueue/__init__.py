"""Kueue's rules. A "queue" is a ClusterQueue. Go files and functions are those of Kueue v0.19.2, unless a tag is given.

What a decision is made from:

- `setup` is what an administrator has configured, and `versions` is how each release of Kueue behaves.
- `gates` says which feature gates these rules follow.
- `workloads` is what a workload holds or asks for, and `selectors` says which flavors suit it.
- `snapshot` puts the queues and the workloads that hold quota together.
- `recent_usage` is what each LocalQueue has used lately, and `chance` stands for what Kueue leaves undetermined.

How Kueue decides. Each builds on the one before:

- `quota/` is the arithmetic of a cohort tree.
- `topology/` finds room for pods on the nodes.
- `preemption/` searches for victims.
- `scheduling/` assigns flavors to a queue's head, and orders the heads of a cycle.

The questions that we answer by running those rules:

- `verification/` holds a recorded preemption against them.
- `waiting/` says why a workload has no quota.
- `replay/` runs them over a whole period, for a what-if.
- `lint` checks the configuration.
"""
