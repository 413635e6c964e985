"""What Kueue's message on a waiting workload says. It describes the last attempt, and can be stale."""

import re
from contextlib import suppress
from typing import NamedTuple

from ....events.quantity import to_amount
from ...terms import Use

_SHORT = re.compile(r"insufficient unused quota (?:in cohort )?for (\S+) in flavor ([^\s,]+), (\S+) more needed")
_TOO_LARGE = re.compile(r"insufficient quota for (\S+) in flavor ([^\s,]+),[^>]{0,200}> maximum capacity")
_UNCOVERED = re.compile(r"resource (\S+) unavailable in ClusterQueue")
_VICTIMS = re.compile(r"Pending the preemption of (\d{1,9}) workload")


class Said(NamedTuple):
    shortfalls: Use
    too_large: list[tuple[str, str]]
    uncovered: list[str]
    victims: int


def read_pending(message: str) -> Said:
    shortfalls: Use = {}
    for resource, flavor, amount in _SHORT.findall(message):
        with suppress(ValueError):
            shortfalls[flavor, resource] = to_amount(resource, amount)
    too_large = [(flavor, resource) for resource, flavor in _TOO_LARGE.findall(message)]
    victims = _VICTIMS.search(message)
    return Said(shortfalls, too_large, _UNCOVERED.findall(message), int(victims[1]) if victims else 0)
