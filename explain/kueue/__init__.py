"""Explains Kueue's history. `explainer` is the way in."""
