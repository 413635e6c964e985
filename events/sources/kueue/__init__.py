"""Reads Kueue's objects, of any API version, through an allow-list of fields."""

from .announcements import read_announcement
from .observe import observe, version_of

__all__ = ["observe", "read_announcement", "version_of"]
