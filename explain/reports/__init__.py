"""Gathers a period's answers into one report, for an administrator or for a tenant."""
