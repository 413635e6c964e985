"""What a scheduler's source tells the code that all schedulers share."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from ..queue_facts import SchedulerOptions


class Kind(NamedTuple):
    kind: str
    plural: str
    group: str
    versions: tuple[str, ...]  # the one to prefer first
    first_fact: str  # the type of the event that each such object begins with
    is_tenants: bool = False  # A tenant's shorter answer is made from these.

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")


class Source(NamedTuple):
    name: str
    kinds: tuple[Kind, ...]  # The first is its workload, and access follows the rights to that.
    read_options: Callable[[BinaryIO, str], SchedulerOptions]
    # Where it is usually deployed.
    namespace: str
    deployment: str
    config_map: str
