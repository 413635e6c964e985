"""Volcano's rules.

`setup` is what is configured, and `snapshot` the arithmetic of the capacity and proportion plugins.
`enqueue` has the three rules of admission, `waiting` says why pods are not placed, `evicting` judges an eviction
and infers its claimant, and `lint` checks the configuration.
"""
