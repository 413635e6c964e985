"""Kueue's facts: those about `workloads`, which add up to a `state`, and those about `queues`."""
