"""Reads Kueue's message on a waiting workload into typed facts. It describes the last attempt, and can be stale.

The words about flavors come from pkg/scheduler/flavorassigner, those about the cycle from pkg/scheduler/scheduler.go,
and those about queues from pkg/controller/core/workload_controller.go. Each wording since v0.5 counts.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ....events.quantity import to_amount
from ...terms import FlavorResource, Use
from ..scheduling.suitability import Mismatch, MismatchKind, taint_text
from .devices import DeviceProblem, read_device_problem
from .diagnosis import Cause
from .topology import TopologyFailure, read_topology_failure

_LONGEST = 32 * 1024  # Kubernetes allows no longer message in a condition.
_POD_SET = re.compile(r"couldn't assign flavors to pod set [^\s:]*: ")
_KEY = r"(?P<resource>\S+) in flavor (?P<flavor>[^\s,]+)"
_SHORT = re.compile(rf"insufficient unused quota (?P<in_cohort>in cohort )?for {_KEY}, (?P<amount>\S+) more needed")
_OVER_LIMIT = re.compile(rf"borrowing limit for {_KEY} exceeded")
_TOO_LARGE = re.compile(
    rf"insufficient quota for {_KEY}(?: in ClusterQueue"
    r"|, request > maximum capacity \((?P<total>\S+) > (?P<most>[^\s)]+)\)"
    r"|, previously considered podsets requests \((?P<earlier>[^\s)]+)\) \+ current podset request "
    r"\((?P<own>[^\s)]+)\) > maximum capacity \((?P<capacity>[^\s)]+)\))"
)
_UNCOVERED = re.compile(r"resource (\S+) unavailable in ClusterQueue")
_FLAVOR = r"([\w.-]*\w)"
_TAINT = re.compile(rf"untolerated taint \{{(\S+) (\S*) (\w+) [^}}]{{0,80}}\}} in flavor {_FLAVOR}")
_MISMATCHES: dict[MismatchKind, re.Pattern[str]] = {
    "selector": re.compile(rf"flavor {_FLAVOR} doesn't match node affinity"),
    "no-topology": re.compile(rf'Flavor "{_FLAVOR}" does not support TopologyAwareScheduling'),
    "topology-only": re.compile(rf'Flavor "{_FLAVOR}" supports only TopologyAwareScheduling'),
    "missing-level": re.compile(rf'Flavor "{_FLAVOR}" does not contain the requested level'),
    "missing-topology": re.compile(rf'Flavor "{_FLAVOR}" information missing in TAS cache'),
    "missing-flavor": re.compile(rf"flavor {_FLAVOR} not found"),
    "not-allowed": re.compile(rf"(?:skipping flavor|could not assign) {_FLAVOR} (?:due to Workload|flavor since)"),
}
_VICTIMS = re.compile(r"Pending the (?:preemption|migration) of (\d{1,9}) workload")
_FAILED_PREEMPTION = re.compile(r"Preempting \d+ workload\(s\) failed")
_ANY_FLAVOR = re.compile(rf'\b[Ff]lavor "?(?!since ){_FLAVOR}')
_QUEUE = re.compile(
    r"(LocalQueue|ClusterQueue) (\S*) (doesn't exist|not found|is terminating or missing|is inactive|is stopped)"
)
# The messages that are one sentence about the workload as a whole, by how they begin.
_SENTENCES: dict[Cause, tuple[str, ...]] = {
    "namespace-not-selected": ("workload namespace doesn't match", "invalid namespace selector"),
    "invalid-request": (
        "resource validation failed",
        "resources validation failed",
        "didn't satisfy limitrange",
        "resources didn't satisfy limitrange",
    ),
    "waiting-for-pods-ready": ("waiting for all admitted workloads to be in podsready",),
    "gated": ("admission is gated by", "workload admission is gated by", "workload requires preemption, but"),
    "better-variant-runs": ("a more favorable variant is already admitted", "target flavor is below"),
    "quota-held-by-evicted": ("workload has overlapping preemption targets with another workload, but will fit",),
    "another-went-first": (
        "other workloads in the cohort were prioritized",
        "workload no longer fits after processing",
        "workload has overlapping preemption targets",
        "workload skipped because its pre",
    ),
}
# These say nothing of why it waits now. Most are copied from an eviction when the quota is released.
_SILENCES = (
    "workload is pending evaluation",
    "bypassed scheduling evaluation",
    "admissiongatedby cleared",
    "failed to admit workload",
    "the workload has failed admission checks",
    "at least one admission check is false",
    "admitted variant was evicted",
    "exceeded the podsready timeout",
    "the clusterqueue is stopped",
    "the localqueue is stopped",
    "the workload is deactivated",
    "the maximum execution time",
    "deactivated",
    "evicted",
    "preempted",
    "previously: ",
    "replaced to accommodate",
    "workload was evicted",
)


class Excess(NamedTuple):
    """A request that is more than the queue could ever hold. Older versions give fewer of the numbers."""

    key: FlavorResource
    requested: int | None = None  # with what the earlier pod sets took
    capacity: int | None = None
    earlier: int | None = None  # what those took


class Attempt(NamedTuple):
    """What Kueue found on the flavors that it tried for one pod set."""

    shortfalls: Use
    excesses: tuple[Excess, ...]
    over_limit: tuple[FlavorResource, ...]
    mismatches: tuple[Mismatch, ...]
    uncovered: tuple[str, ...]  # The queue has no quota for these resources.
    mentioned: tuple[str, ...]  # every flavor that it names, even in a wording that we do not know

    @property
    def flavors(self) -> set[str]:
        keys = (*self.shortfalls, *self.over_limit, *(excess.key for excess in self.excesses))
        return {flavor for flavor, _ in keys} | {mismatch.flavor for mismatch in self.mismatches}


class Statement(NamedTuple):
    """What the message of a `QuotaReserved` condition that is false says."""

    is_silent: bool = False  # There is none, or it is not about this wait.
    cause: Cause | None = None  # if it is one sentence about the workload as a whole
    names: tuple[str, ...] = ()
    attempts: tuple[Attempt, ...] = ()  # one for each pod set that did not fit
    ignores_limits: bool = False  # Until v0.9.0 a shortfall was the cohort's, whatever the queue's limits.
    victims: int = 0  # It waits for this many workloads to leave.
    failed_to_preempt: bool = False  # Kueue chose victims, and could evict none of them.
    topology: TopologyFailure | None = None
    devices: DeviceProblem | None = None

    @property
    def shortfalls(self) -> Use:
        """A later pod set's shortfall includes what the earlier ones took."""
        return {key: amount for attempt in self.attempts for key, amount in attempt.shortfalls.items()}


@lru_cache(maxsize=16)  # A decision's message is read to find its victims, and again to judge them.
def read_pending(message: str) -> Statement:
    message = message[:_LONGEST]
    lowered = message.lower()
    if not message or lowered.startswith(_SILENCES):
        return Statement(is_silent=True)
    for cause, beginnings in _SENTENCES.items():
        if lowered.startswith(beginnings):
            return Statement(cause=cause, names=("LimitRange",) if "satisfy limitrange" in lowered else ())
    if queue := _QUEUE.match(message):
        return Statement(cause=_queue_problem(queue[1], queue[3]), names=(queue[2],))
    attempts = tuple(
        attempt for attempt in map(_attempt, _POD_SET.split(message)) if attempt.flavors or attempt.uncovered
    )
    victims = _VICTIMS.search(message)
    return Statement(
        attempts=attempts,
        ignores_limits="unused quota in cohort" in message,
        victims=int(victims[1]) if victims else 0,
        failed_to_preempt=bool(_FAILED_PREEMPTION.search(message)),
        topology=read_topology_failure(message),
        devices=None if attempts else read_device_problem(message),
    )


def _queue_problem(kind: str, problem: str) -> Cause:
    if problem == "is stopped" or (problem == "is inactive" and kind == "LocalQueue"):
        return "queue-stopped"  # A LocalQueue is called inactive only when it has a stopPolicy.
    if problem == "is inactive":
        return "queue-inactive"
    return "missing-local-queue" if kind == "LocalQueue" else "missing-cluster-queue"


def _attempt(items: str) -> Attempt:
    shortfalls = {_key(item): amount for item in _SHORT.finditer(items) if (amount := _amount(item, "amount"))}
    return Attempt(
        shortfalls=shortfalls,
        excesses=tuple(map(_excess, _TOO_LARGE.finditer(items))),
        over_limit=tuple(map(_key, _OVER_LIMIT.finditer(items))),
        mismatches=tuple(_mismatches(items)),
        uncovered=tuple(_UNCOVERED.findall(items)),
        mentioned=tuple(_ANY_FLAVOR.findall(items)),
    )


def _excess(item: re.Match[str]) -> Excess:
    earlier, own = _amount(item, "earlier"), _amount(item, "own")
    if earlier is None or own is None:
        return Excess(_key(item), _amount(item, "total"), _amount(item, "most"))
    return Excess(_key(item), earlier + own, _amount(item, "capacity"), earlier)


def _mismatches(items: str) -> Iterator[Mismatch]:
    for key, value, effect, flavor in _TAINT.findall(items):
        yield Mismatch(flavor, "taint", taint_text(key, value, effect))
    for kind, wording in _MISMATCHES.items():
        for flavor in wording.findall(items):
            yield Mismatch(flavor, kind)


def _key(item: re.Match[str]) -> FlavorResource:
    return item["flavor"], item["resource"]


def _amount(item: re.Match[str], group: str) -> int | None:
    with suppress(ValueError):
        return to_amount(item["resource"], item[group]) if item[group] else None
    return None
