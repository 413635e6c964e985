"""The source of each scheduler."""

from ..schedulers import SCHEDULERS
from .source import SchedulerSource


def scheduler_sources() -> dict[str, SchedulerSource]:
    return {name: descriptor.source() for name, descriptor in SCHEDULERS.items()}
