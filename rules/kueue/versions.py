"""Everything that differs between Kueue's versions, and between its configurations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ...events.facts.kueue.queues import KueueOptions
from .gates import GATES

Version = tuple[int, int, int]


class Range(NamedTuple):
    """The versions from `start` up to, but not including, `end`."""

    start: Version
    end: Version

    def includes(self, version: Version) -> bool:
        return self.start <= version < self.end

    def overlaps(self, other: "Range") -> bool:
        return self.start < other.end and other.start < self.end


OLDEST: Version = (0, 4, 0)
BEYOND: Version = (999, 0, 0)
_FIRST_WITH_FAIR_SHARING: Version = (0, 7, 0)
_UNRELEASED: Version = (0, 20, 0)  # It is known from Kueue's main branch.
FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


def _ranges(text: str) -> list[Range]:
    """Reads "0.9-0.11.4 0.12-" as from 0.9.0 to just before 0.11.4, and from 0.12.0 on."""
    bounds = (word.split("-") for word in text.split())
    return [Range(_version(start) if start else OLDEST, _version(end) if end else BEYOND) for start, end in bounds]


def _version(text: str) -> Version:
    numbers = [int(number) for number in text.lstrip("v").split(".")]
    major, minor, patch = [*numbers, 0][:3]
    return major, minor, patch


# Each trait of `Behaviour`, with the versions that have it by default. Kueue backports its fixes, so a trait
# often starts at one patch of an older minor version, and again at a patch of the next.
_TRAITS = {
    trait: _ranges(text)
    for trait, text in {
        "well_known": "0.8-0.21",
        "known_flavor_ranking": "0.8.1-0.12 0.13.5-0.21",
        "own_label_keys": "0.17.6-0.18 0.18.2-",
        "flavor_fungibility": "0.5-",
        "simulates_preemption": "0.12.3-",
        "implicit_preference": "",
        "swapped_preference": "0.15-0.16.2",
        "victimless_flavors_last": "0.18.5-0.19 0.19.1-",
        "lending_limits": "0.9-",
        "integer_shares": "-0.13.5",
        "small_borrowers_count": "0.12.8-0.13 0.13.3-",
        "zero_weight_always_highest": "0.9-0.11.4",
        "tree_shares": "0.11-",
        "hierarchical": "0.12-",
        "threshold_overrides_shares": "0.7-0.9.5 0.10-0.10.3 0.10.4-0.11",
        "reclaims_within_nominal": "0.15.6-0.16 0.16.3-",
        "prunes_by_borrowing": "0.17-",
        "orders_tied_queues": "0.12.9-0.13 0.13.4-",
        "admission_fair_sharing": "0.15-",
        "victims_by_usage": "0.13-",
        "recomputes_overlaps": "0.20-",
        "preemptors_first": "",
        "non_borrowers_first": "-0.11 0.15.5-0.16 0.16.2-",
        "reclaimer_holds_nothing": "0.10.4-0.11 0.11.2-",
        "pins_preempting_head": "0.13.6-0.14 0.14.1-",
        "batches_retries": "0.15.5-0.16 0.16.2-",
        "parks_by_shape": "0.18-",
        "keeps_flavor_scan": "0.18.5-0.19 0.19.1-",
        "priority_across_queues": "-",
        "partial_admission": "0.5-",
        "priority_boost": "",
        "timestamp_buffer": "",
        "known_placement": "0.11-0.21",
        "packs_unconstrained": "0.15-",
        "flavors_share_nodes": "0.18-",
        "contests_all_placed": "0.15.8-0.16 0.16.5-",
        "recomputes_places": "0.17.6-0.18 0.18.2-",
    }.items()
}
# The gates that can change whom one decision preempts, with the versions that have them.
_DECISIVE_GATES = {
    gate: _ranges(text)
    for gate, text in {
        "LendingLimit": "0.6-0.19",
        "FairSharingPreemptWithinNominal": "0.15.6-0.16 0.16.3-",
        "PartialAdmission": "-",
        "PriorityBoost": "0.17-",
        "PrioritySortingWithinCohort": "0.6-",
        "RecomputeAssignmentUponPreemptionTargetsOverlap": "0.18.5-0.19 0.19.1-",
    }.items()
}
# The gates that a fix may set, with the versions that have them.
_GATES_TO_TRY = {
    "PrioritizePreemptorWorkloads": _ranges("0.18.6-0.19 0.19.2-"),
    "PrioritySortingWithinCohort": _DECISIVE_GATES["PrioritySortingWithinCohort"],
}
# The versions that write each wording of a preemption's message, or serve each API.
HINTS: dict[str, Range] = {
    hint: _ranges(text)[0]
    for hint, text in {
        "bare": "-0.7",
        "scope": "0.7-0.8",
        "reason": "0.8-0.11",
        "job-uid": "0.11-0.15",
        "paths": "0.15-0.21",
        "v1beta2": "0.15-0.21",
        "v1beta1": "0.8-0.21",
    }.items()
}


@dataclass(frozen=True, slots=True)
class Behaviour:
    """How one version of Kueue decides, under one configuration."""

    version: Version = field(compare=False)  # Versions that decide alike are one behaviour.

    # From the configuration.
    fair_sharing: bool
    strategies: tuple[str, ...]
    requeue_by_creation: bool  # A workload whose pods were not ready in time keeps its place.
    ignore_undeclared: bool  # A resource that the queue does not cover is free.

    # How far our rules can be trusted.
    well_known: bool  # Outside these versions a decision that we cannot reproduce proves nothing.
    known_flavor_ranking: bool  # The ranking changed several times in between.

    # Flavors.
    own_label_keys: bool  # A selector is held against one flavor's labels, and not those of its whole group.
    flavor_fungibility: bool  # Without it, the first flavor that fits is taken, or else the best for preempting.
    simulates_preemption: bool  # A flavor is rated by the victims that a search finds on it.
    implicit_preference: bool  # `whenCanBorrow: TryNextFlavor` implies `PreemptionOverBorrowing`.
    swapped_preference: bool  # Each value of `preference` does what the other one says.
    victimless_flavors_last: bool  # A flavor without victims loses to any with, however far that has to borrow.

    # Quota and shares.
    lending_limits: bool
    integer_shares: bool  # Shares are rounded down before they are compared.
    small_borrowers_count: bool  # A borrower's share is never rounded down to 0.
    zero_weight_always_highest: bool  # A weight of 0 gives the highest share even without borrowing.
    tree_shares: bool  # Cohorts have shares too, and fair sharing walks the tree.

    # Preemption.
    hierarchical: bool  # Classical preemption and flavor ranking know the tree.
    threshold_overrides_shares: bool  # Under fair sharing, `borrowWithinCohort` evicts whatever the shares are.
    reclaims_within_nominal: bool  # Under fair sharing, a queue within its nominal quota skips the test of shares.
    prunes_by_borrowing: bool  # A borrower can lose workloads even if its share is 0.
    orders_tied_queues: bool  # Of two queues with equal shares, the one with the earlier candidate loses it.
    victims_by_usage: bool  # Admission fair sharing also orders the victims.
    timestamp_buffer: bool  # A workload of equal priority has to be five minutes newer to be preempted.
    priority_boost: bool  # An annotation adds to a workload's priority.

    # The scheduling cycle.
    non_borrowers_first: bool  # Under fair sharing, a head that need not borrow goes first whatever its share.
    priority_across_queues: bool  # Priority also orders the heads of different queues.
    reclaimer_holds_nothing: bool  # A head without victims keeps no quota back if its queue may reclaim from anyone.
    partial_admission: bool
    admission_fair_sharing: bool  # A queue may order its line by the recent usage of each LocalQueue.
    recomputes_overlaps: bool  # A head whose victims an earlier head took looks for others in the same cycle.
    preemptors_first: bool  # A head that waits for its victims goes before all others.

    # Topology. Most clusters have none, so these do not tell behaviours apart.
    known_placement: bool = field(compare=False)  # Before that, Kueue placed pods otherwise and preempted for no place.
    packs_unconstrained: bool = field(compare=False)  # Unconstrained pods go to the fullest domains first.
    flavors_share_nodes: bool = field(compare=False)  # What one flavor holds of a node is taken for the others too.
    contests_all_placed: bool = field(compare=False)  # Placed pods that preempt may do so for any of their resources.
    recomputes_places: bool = field(compare=False)  # A head whose place an earlier head took looks for another.

    # These bear on no single decision, so they do not tell behaviours apart.
    pins_preempting_head: bool = field(compare=False)  # A head stays in front while its victims leave.
    batches_retries: bool = field(compare=False)  # Parked workloads are tried again a second after quota comes free.
    parks_by_shape: bool = field(compare=False)  # A workload is parked untried if one of the same shape is.
    keeps_flavor_scan: bool = field(compare=False)  # A head that lost its quota to another goes on at the next flavor.


class _Settings(NamedTuple):
    """The options that bear on a behaviour, in a form that can be a cache's key."""

    fair_sharing: bool
    strategies: tuple[str, ...]
    requeue_by_creation: bool
    ignore_undeclared: bool
    gated_traits: tuple[tuple[str, bool], ...]


def version_range(text: str) -> Range:
    """A version with no patch number stands for all of its patches."""
    start = _version(text)
    major, minor, patch = start
    has_patch = text.count(".") == 2
    return Range(start, (major, minor, patch + 1) if has_patch else (major, minor + 1, 0))


def has_gate(version: str | None, gate: str) -> bool:
    """Whether the version is known to. Kueue does not start with a gate that it lacks."""
    return bool(version) and any(versions.includes(_version(version)) for versions in _GATES_TO_TRY[gate])


def behaviours(versions: Range, options: KueueOptions) -> tuple[Behaviour, ...]:
    """Every distinct behaviour among these versions, that of the newest release first."""
    gated_traits = tuple((GATES[gate], is_on) for gate, is_on in options.gates.items() if gate in GATES)
    # The default mirrors `parseStrategies` in pkg/scheduler/preemption/preemption.go.
    strategies = options.strategies or (FINAL_SHARE, INITIAL_SHARE)
    settings = _Settings(
        options.fair_sharing, strategies, options.requeue_by_creation, options.ignore_undeclared, gated_traits
    )
    return _distinct_behaviours(versions, settings)


def possible_gates(versions: Range, stated: Mapping[str, bool]) -> Iterator[dict[str, bool]]:
    """The `stated` gates, with every setting of the others that can change a decision in these versions."""
    existing = (gate for gate, ranges in _DECISIVE_GATES.items() if any(map(versions.overlaps, ranges)))
    unstated = [gate for gate in existing if gate not in stated]
    for values in product((False, True), repeat=len(unstated)):
        yield dict(zip(unstated, values, strict=True)) | dict(stated)


@lru_cache(maxsize=256)
def _distinct_behaviours(versions: Range, settings: _Settings) -> tuple[Behaviour, ...]:
    """Only the first version, and those at which some trait starts or ends, need to be looked at."""
    bounds = {bound for ranges in _TRAITS.values() for trait_range in ranges for bound in trait_range}
    turning_points = {versions.start} | {bound for bound in bounds if versions.includes(bound)}
    likeliest_first = sorted(turning_points, key=lambda version: (version < _UNRELEASED, version), reverse=True)
    return tuple(dict.fromkeys(_behaviour(version, settings) for version in likeliest_first))


def _behaviour(version: Version, settings: _Settings) -> Behaviour:
    traits = {trait: any(versions.includes(version) for versions in ranges) for trait, ranges in _TRAITS.items()}
    traits.update(settings.gated_traits)
    return Behaviour(
        version=version,
        fair_sharing=settings.fair_sharing and version >= _FIRST_WITH_FAIR_SHARING,
        strategies=settings.strategies,
        requeue_by_creation=settings.requeue_by_creation,
        ignore_undeclared=settings.ignore_undeclared,
        **traits,
    )
