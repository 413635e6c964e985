"""Everything that differs between Kueue's versions, and between its configurations."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from ...events.facts.kueue.queues import KueueOptions

Version = tuple[int, int, int]


class Range(NamedTuple):
    """The versions from `start` up to, but not including, `end`."""

    start: Version
    end: Version

    def includes(self, version: Version) -> bool:
        return self.start <= version < self.end


OLDEST: Version = (0, 4, 0)
BEYOND: Version = (999, 0, 0)
_FIRST_WITH_FAIR_SHARING: Version = (0, 7, 0)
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
        "well_known": "0.8-0.20",
        "known_flavor_ranking": "0.8-0.12 0.19-0.20",
        "own_label_keys": "0.17.6-0.18 0.18.2-",
        "lending_limits": "0.9-",
        "integer_shares": "-0.13.5",
        "small_borrowers_count": "0.12.8-0.13 0.13.3-",
        "zero_weight_always_highest": "0.9-0.11.4",
        "tree_shares": "0.11-",
        "hierarchical": "0.12-",
        "threshold_overrides_shares": "0.7-0.9.5 0.10-0.10.3 0.10.4-0.11",
        "reclaims_within_nominal": "0.15.6-0.16 0.16.3-",
        "prunes_by_borrowing": "0.17-",
        "non_borrowers_first": "-0.11 0.15.5-0.16 0.16.2-",
        "reclaimer_holds_nothing": "0.10.4-0.11 0.11.2-",
        "pins_preempting_head": "0.13.6-0.14 0.14.1-",
        "batches_retries": "0.15.5-0.16 0.16.2-",
        "priority_across_queues": "-",
        "partial_admission": "0.5-",
        "priority_boost": "",
        "timestamp_buffer": "",
    }.items()
}
# The feature gates that switch a trait, from pkg/features/kube_features.go.
GATES = {
    "LendingLimit": "lending_limits",
    "FairSharingPreemptWithinNominal": "reclaims_within_nominal",
    "FairSharingPrioritizeNonBorrowing": "non_borrowers_first",
    "PrioritySortingWithinCohort": "priority_across_queues",
    "PartialAdmission": "partial_admission",
    "PriorityBoost": "priority_boost",
    "SchedulerTimestampPreemptionBuffer": "timestamp_buffer",
}
# The versions that write each wording of a preemption's message, or serve each API.
HINTS: dict[str, Range] = {
    hint: _ranges(text)[0]
    for hint, text in {
        "bare": "-0.7",
        "scope": "0.7-0.8",
        "reason": "0.8-0.11",
        "job-uid": "0.11-0.15",
        "paths": "0.15-0.20",
        "v1beta2": "0.15-0.20",
        "v1beta1": "0.8-0.20",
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
    timestamp_buffer: bool  # A workload of equal priority has to be five minutes newer to be preempted.
    priority_boost: bool  # An annotation adds to a workload's priority.

    # The scheduling cycle.
    non_borrowers_first: bool  # Under fair sharing, a head that need not borrow goes first whatever its share.
    priority_across_queues: bool  # Priority also orders the heads of different queues.
    reclaimer_holds_nothing: bool  # A head without victims keeps no quota back if its queue may reclaim from anyone.
    partial_admission: bool

    # These two bear on no single decision, so they do not tell behaviours apart.
    pins_preempting_head: bool = field(compare=False)  # A head stays in front while its victims leave.
    batches_retries: bool = field(compare=False)  # Parked workloads are tried again a second after quota comes free.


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


def behaviours(versions: Range, options: KueueOptions) -> tuple[Behaviour, ...]:
    """Every distinct behaviour among these versions, the newest first."""
    gated_traits = tuple((GATES[gate], is_on) for gate, is_on in options.gates.items() if gate in GATES)
    # The default mirrors `parseStrategies` in pkg/scheduler/preemption/preemption.go.
    strategies = options.strategies or (FINAL_SHARE, INITIAL_SHARE)
    settings = _Settings(
        options.fair_sharing, strategies, options.requeue_by_creation, options.ignore_undeclared, gated_traits
    )
    return _distinct_behaviours(versions, settings)


def with_other_gates(behaviour: Behaviour) -> list[Behaviour]:
    """The same behaviour with each feature gate switched in turn."""
    return [replace(behaviour, **{trait: not getattr(behaviour, trait)}) for trait in GATES.values()]


@lru_cache(maxsize=256)
def _distinct_behaviours(versions: Range, settings: _Settings) -> tuple[Behaviour, ...]:
    """Only the first version, and those at which some trait starts or ends, need to be looked at."""
    bounds = {bound for ranges in _TRAITS.values() for trait_range in ranges for bound in trait_range}
    turning_points = {versions.start} | {bound for bound in bounds if versions.includes(bound)}
    newest_first = (_behaviour(version, settings) for version in sorted(turning_points, reverse=True))
    return tuple(dict.fromkeys(newest_first))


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
