"""Projects Volcano's history.

To write, `projection` has `fold` follow a PodGroup with its `pods`, and `evidence` gather the clues to each eviction.
To read, `history` gives the rows back as snapshots.
"""
