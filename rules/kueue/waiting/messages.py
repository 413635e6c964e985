"""What Kueue's message on a waiting workload says. It describes the last attempt, and can be stale.

The words about quota come from `fitsResourceQuota` in pkg/scheduler/flavorassigner/flavorassigner.go,
and those about the cycle from `processEntry` in pkg/scheduler/scheduler.go. The wordings of older versions count too.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ....events.quantity import to_amount
from ...terms import FlavorResource, Use
from .diagnosis import Cause, Diagnosis, Shortfall

_SHORT = re.compile(r"insufficient unused quota (?:in cohort )?for (\S+) in flavor ([^\s,]+), (\S+) more needed")
_TOO_LARGE = re.compile(r"insufficient quota for (\S+) in flavor ([^\s,]+),[^>]{0,200}> maximum capacity")
_UNCOVERED = re.compile(r"resource (\S+) unavailable in ClusterQueue")
_VICTIMS = re.compile(r"Pending the preemption of (\d{1,9}) workload")


class PendingMessage(NamedTuple):
    """The amounts and names in the message of a `QuotaReserved` condition that is false."""

    shortfalls: Use
    too_large: list[FlavorResource]  # The request is more than the queue could ever hold of these.
    uncovered: list[str]  # The queue has no quota for these resources.
    victims: int  # It waits for this many workloads to leave.


def read_pending(message: str) -> PendingMessage:
    shortfalls: Use = {}
    for resource, flavor, quantity in _SHORT.findall(message):
        with suppress(ValueError):
            shortfalls[flavor, resource] = to_amount(resource, quantity)
    too_large = [(flavor, resource) for resource, flavor in _TOO_LARGE.findall(message)]
    victims = _VICTIMS.search(message)
    return PendingMessage(shortfalls, too_large, _UNCOVERED.findall(message), int(victims[1]) if victims else 0)


def from_message(state: WorkloadState) -> Diagnosis:
    """The diagnosis that Kueue's message gives by itself."""
    text = state.pending.message
    message = read_pending(text)
    cause = _cause(text, message)
    resources = message.uncovered
    if cause == "too-large":
        resources = sorted({resource for _, resource in message.too_large})
    shortfalls = tuple(Shortfall(key, amount) for key, amount in message.shortfalls.items())
    return Diagnosis(cause, tuple(resources), shortfalls, is_reported=cause != "unknown")


def _cause(text: str, message: PendingMessage) -> Cause:
    """A message has one item for each flavor that was tried, so it can show several causes. The first here wins."""
    too_small_flavors = {flavor for flavor, _ in message.too_large}
    # One flavor that is merely full is enough for the workload to start some day.
    has_hope = any(flavor not in too_small_flavors for flavor, _ in message.shortfalls)
    is_shown: dict[Cause, bool] = {
        "victims-draining": message.victims > 0,
        "resource-not-covered": bool(message.uncovered),
        "too-large": bool(too_small_flavors) and not has_hope,
        "topology": 'topology "' in text,
        "borrowing-limit": "borrowing limit for" in text,
        "insufficient-quota": bool(message.shortfalls),
        "no-matching-flavor": "node affinity" in text or "untolerated taint" in text,
        "another-went-first": "no longer fits" in text or "were prioritized" in text,
        "waiting-for-pods-ready": "PodsReady condition" in text,
        "gated": "gated" in text,
    }
    for cause in is_shown:
        if is_shown[cause]:
            return cause
    return "unknown"
