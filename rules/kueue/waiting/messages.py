"""What Kueue's message on a waiting workload says. It describes the last attempt, and can be stale."""

import re
from contextlib import suppress
from typing import NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ....events.quantity import to_amount
from ...terms import Use
from .diagnosis import Cause, Diagnosis, Shortfall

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


def from_message(state: WorkloadState) -> Diagnosis:
    """The best that can be said when the workload's queue was not recorded."""
    message = state.pending.message
    said = read_pending(message)
    shortfalls = tuple(Shortfall(key, amount) for key, amount in said.shortfalls.items())
    # One flavor that is merely full is enough for the workload to start some day.
    hopeless = {flavor for flavor, _ in said.too_large} >= {flavor for flavor, _ in said.shortfalls}
    signs: dict[Cause, object] = {
        "victims-draining": said.victims,
        "resource-not-covered": said.uncovered,
        "too-large": said.too_large and hopeless,
        "topology": 'topology "' in message,
        "borrowing-limit": "borrowing limit for" in message,
        "insufficient-quota": shortfalls,
        "no-matching-flavor": "node affinity" in message or "untolerated taint" in message,
        "another-went-first": "no longer fits" in message or "were prioritized" in message,
        "waiting-for-pods-ready": "PodsReady condition" in message,
        "gated": "gated" in message,
    }
    shown: list[Cause] = [cause for cause, sign in signs.items() if sign]
    cause = shown[0] if shown else "unknown"
    names = said.uncovered or sorted({resource for _, resource in said.too_large if cause == "too-large"})
    return Diagnosis(cause, tuple(names), shortfalls, is_reported=cause != "unknown")
