"""The source of each scheduler."""

from . import kueue

SOURCES = {source.name: source for source in (kueue.SOURCE,)}
