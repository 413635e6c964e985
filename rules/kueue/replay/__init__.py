"""Runs the rules over a whole period."""
