"""Everything that differs between Kueue's versions, and between its configurations."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from ...events.facts.kueue.queues import KueueOptions

Version = tuple[int, int, int]
Range = tuple[Version, Version]  # the end is left out

OLDEST: Version = (0, 4, 0)
BEYOND: Version = (999, 0, 0)
ANY_VERSION: Range = (OLDEST, BEYOND)
_FIRST_WITH_FAIR_SHARING: Version = (0, 7, 0)
FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


def _ranges(text: str) -> list[Range]:
    """ "0.9-0.11.4 0.12-" is from 0.9.0 to just before 0.11.4, and from 0.12.0 on."""
    bounds = (each.split("-") for each in text.split())
    return [(_version(start or "0.4"), _version(end) if end else BEYOND) for start, end in bounds]


def _version(text: str) -> Version:
    major, minor, patch = [*map(int, text.lstrip("v").split(".")), 0][:3]
    return major, minor, patch


# Each trait of `Behaviour`, with the versions that have it by default.
_TRAITS = {
    trait: _ranges(text)
    for trait, text in {
        "well_known": "0.8-0.20",
        "known_flavor_ranking": "0.8-0.12 0.19-0.20",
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

    version: Version = field(compare=False)
    fair_sharing: bool
    strategies: tuple[str, ...]
    requeue_by_creation: bool
    ignore_undeclared: bool
    well_known: bool  # Outside these versions a decision that we cannot reproduce proves nothing.
    known_flavor_ranking: bool
    lending_limits: bool
    integer_shares: bool
    small_borrowers_count: bool
    zero_weight_always_highest: bool
    tree_shares: bool  # Cohorts have shares too, and fair sharing walks the tree.
    hierarchical: bool  # Classical preemption and flavor ranking know the tree.
    threshold_overrides_shares: bool
    reclaims_within_nominal: bool
    prunes_by_borrowing: bool
    non_borrowers_first: bool
    reclaimer_holds_nothing: bool
    # These two bear on no single decision, so they do not tell behaviours apart.
    pins_preempting_head: bool = field(compare=False)
    batches_retries: bool = field(compare=False)
    priority_across_queues: bool
    partial_admission: bool
    priority_boost: bool
    timestamp_buffer: bool


def version_range(text: str) -> Range:
    """A version with no patch number stands for all of its patches."""
    major, minor, patch = start = _version(text)
    return start, (major, minor, patch + 1) if text.count(".") == 2 else (major, minor + 1, 0)


def behaviours(versions: Range, options: KueueOptions) -> tuple[Behaviour, ...]:
    """Every distinct behaviour among these versions, the newest first."""
    switches = {GATES[gate]: on for gate, on in options.gates.items() if gate in GATES}
    settings = (
        options.fair_sharing,
        options.strategies or (FINAL_SHARE, INITIAL_SHARE),
        options.requeue_by_creation,
        options.ignore_undeclared,
    )
    return _behaviours(versions, settings, tuple(switches.items()))


def with_other_gates(behaviour: Behaviour) -> list[Behaviour]:
    """The same, with one feature gate switched."""
    return [replace(behaviour, **{trait: not getattr(behaviour, trait)}) for trait in GATES.values()]


@lru_cache(maxsize=256)
def _behaviours(
    versions: Range, settings: tuple[bool, tuple[str, ...], bool, bool], switches: tuple[tuple[str, bool], ...]
) -> tuple[Behaviour, ...]:
    start, end = versions
    changes = {bound for ranges in _TRAITS.values() for each in ranges for bound in each if start < bound < end}
    found = (
        Behaviour(
            version,
            settings[0] and version >= _FIRST_WITH_FAIR_SHARING,
            *settings[1:],
            **_traits(version) | dict(switches),
        )
        for version in sorted({start, *changes}, reverse=True)
    )
    return tuple(dict.fromkeys(found))


def _traits(version: Version) -> dict[str, bool]:
    return {trait: any(start <= version < end for start, end in ranges) for trait, ranges in _TRAITS.items()}
