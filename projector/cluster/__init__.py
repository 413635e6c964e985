"""The cluster's own objects over time: namespaces, nodes, pods, Jobs, priority classes and topologies.

`projection` keeps one row for each, by which `history` finds those of a moment and folds their events.
"""
