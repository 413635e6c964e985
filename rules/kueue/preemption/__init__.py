"""The searches for victims."""
