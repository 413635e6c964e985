"""The facts that events carry, in the domain's words.

`base` says what a fact is. `recording`, `configuration` and `cluster` belong to no scheduler, and each scheduler adds
its own.
"""
