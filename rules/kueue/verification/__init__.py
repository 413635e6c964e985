"""Holds a recorded preemption against the rules."""
