"""Projects Volcano's history.

`story` folds a PodGroup with its pods, `evidence` gathers the clues to an eviction, and `history` reads the rows back.
"""
