"""The source of each scheduler."""

from . import kueue, volcano

SOURCES = {source.name: source for source in (kueue.SOURCE, volcano.SOURCE)}
