"""Turns a question and a viewer into a typed answer, and renders it.

`api` takes the questions, `answers` holds the types, and `viewer` decides what they may be built from.
"""

from .api import Administrator, Records, Tenant, connect

__all__ = ["Administrator", "Records", "Tenant", "connect"]
