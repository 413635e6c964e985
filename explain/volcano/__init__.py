"""Explains Volcano's history. `explainer` is the way in."""
