"""Puts the events of a PodGroup and of its pods into the one order in which they took effect."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ...events.event import Event, standing
from ...events.facts import cluster, volcano
from ...events.facts.base import DatedFact, Deleted
from ...events.facts.values import Namespaced
from ..settings import Clock

# The scheduler does not look at how a pod ran, or at its own word on a PodGroup.
_UNREAD = cluster.PodStarted, cluster.PodTargeted, cluster.ContainersEnded, volcano.GroupLeftPending


class Step(NamedTuple):
    time: int
    event: Event


def membership_in(event: Event) -> cluster.Membership | None:
    return event.fact.membership_of("volcano") if isinstance(event.fact, cluster.PodJoined) else None


def steps_of(objects: Iterable[list[Event]], clock: Clock) -> list[Step]:
    """Each object comes as its own events."""
    steps = [step for events in objects for step in _timed(_as_volcano_sees(events), clock)]
    # A list gives every object its latest version, so then only the times tell the order.
    if any(step.event.reconstructed for step in steps):
        return sorted(steps, key=lambda step: (step.time, *_source_order(step)))
    return sorted(steps, key=_source_order)


def _source_order(step: Step) -> tuple[int, int]:
    return step.event.resource_version, step.event.ordinal


def _as_volcano_sees(events: list[Event]) -> list[Event]:
    """A pod begins when it gets its group's annotation, which Volcano's controller may add after its creation."""
    events = [event for event in standing(events) if not isinstance(event.fact, _UNREAD)]
    joining = next(filter(membership_in, events), None)
    if joining is None:
        return events
    others = [event for event in events if not isinstance(event.fact, cluster.PodJoined)]
    version = joining.resource_version
    moved_up = [
        replace(event, resource_version=version, ordinal=joining.ordinal)
        for event in others
        if event.resource_version < version
    ]
    return [joining, *moved_up, *others[len(moved_up) :]]


def _timed(events: list[Event], clock: Clock) -> Iterator[Step]:
    """No event of an object is earlier than the one before it."""
    time = 0
    for event in events:
        fact = event.fact
        # What the first sighting shows of its spec has held since its creation.
        is_later = event.resource_version > events[0].resource_version
        if isinstance(fact, Namespaced):
            time = fact.identity.created
        elif isinstance(fact, DatedFact):
            time = max(time, fact.at)
        elif is_later or isinstance(fact, cluster.PodEnded | volcano.GroupPhaseChanged):
            is_vague = event.time_source == "inferred" and (not event.reconstructed or isinstance(fact, Deleted))
            time = max(time, event.time, clock(event.resource_version) if is_vague else 0)
        yield Step(time, event)
