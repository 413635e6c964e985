"""The quota arithmetic of a cohort tree."""
