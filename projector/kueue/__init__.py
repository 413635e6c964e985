"""Projects Kueue's history.

To write, `projection` has `fold` and `evictions` make one workload's rows, and `evidence` gather what a verdict rests
on. To read, `history` gives the rows back as snapshots, and the other modules compare workloads or make a replay's
script.
"""
