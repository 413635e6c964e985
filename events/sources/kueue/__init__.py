"""Reads Kueue's objects, of any API version, through an allow-list of fields."""

from .announcements import read_announcement
from .observe import observe, version_of
from .queues import workloads_counted

__all__ = ["observe", "read_announcement", "version_of", "workloads_counted"]
