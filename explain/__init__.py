"""Turns a question and a viewer into a typed answer, and renders it.

`api` takes the questions, and puts each to the `explainer` of the scheduler that it is about. `viewer` decides which
workloads an answer may be built from, `answers` holds the types, and `render` lays them out.
"""

from .answers.explanations import AdminExplanation, TenantExplanation
from .api import Administrator, Records, Tenant, connect

__all__ = ["AdminExplanation", "Administrator", "Records", "Tenant", "TenantExplanation", "connect"]
