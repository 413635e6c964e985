"""All that queuewhy has to be told about a scheduler. CONTRIBUTING.md says how to add one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from .facts.base import Fact
from .facts.cluster import ClusterObject
from .facts.configuration import Options

# A part that is loaded only when a command needs it. The layer that uses it knows its type.
Deferred = Callable[[], Any]


def deferred(reference: str) -> Deferred:
    """For a reference such as `package.module:name`."""
    return cache(partial(resolve_name, reference))


class Reason(NamedTuple):
    """A reason for an eviction, as the scheduler reports it."""

    name: str
    mark: str  # its colour and texture on a page, from those in `templates/html/reasons.html.j2`
    meaning: str = ""  # in a few plain words
    is_family: bool = False  # Any preemption reason that begins with this name is counted under it.


@dataclass(frozen=True, kw_only=True)
class SchedulerDescriptor:
    name: str  # It is stored with each of its events, so it can never change.
    title: str
    major_versions: tuple[int, ...]
    facts: tuple[type[Fact], ...]  # The log can read only those that have been imported.
    options: type[Options] | None = None
    reasons: tuple[Reason, ...] = ()
    # The cluster's objects that it cannot be explained without. They are folded with its own, and share its clock.
    needs: tuple[type[ClusterObject], ...] = ()
    source: Deferred  # an `events.sources.source.SchedulerSource`
    projection: Deferred  # a subclass of `projector.projection.Projection`
    tables: Deferred = tuple  # each a `projector.tables.Table`, beyond those that all schedulers share
    explainer: Deferred  # a subclass of `explain.explainer.Explainer`
    wording: Path  # the folder of its Jinja macros, with a `words.j2` among them
