"""Projects Kueue's history.

`story` folds one workload, `evidence` gathers what a verdict rests on, and `history` reads the rows back as scenes.
"""
