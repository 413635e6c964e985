"""A source reads some kinds of object. The cluster has one, and so has each scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..cached import cached_property
from ..facts.base import Announcement, Facet
from ..facts.cluster import Membership
from ..facts.configuration import Configured, Options
from .changes import Comparer
from .kinds import Kind
from .listings import Listings
from .objects import Object, Sighting
from .observation import Observation, Stamp, version_of
from .recorder import Recorder


@dataclass(frozen=True, kw_only=True)
class Source:
    kinds: tuple[Kind, ...]
    observe: Callable[[Sighting], Observation]  # It is given objects of its `kinds` alone.
    comparer: Comparer = field(default_factory=Comparer)
    listings: Callable[[Recorder], Listings] = Listings
    read_manifest: Callable[[Object], Configured | None] = lambda _: None
    # Which Kubernetes Events it wants, and what each announces.
    wants_event: Callable[[Object], bool] = lambda _: False
    read_announcement: Callable[[Object], Announcement | None] = lambda _: None
    # As field selectors: those that say more than a watch of its kinds, and those that only stand in for one.
    event_selectors: tuple[str, ...] = ()
    hindsight_selectors: tuple[str, ...] = ()

    def record(self, sighting: Sighting, recorder: Recorder) -> Observation | None:
        """Raises ValueError for an object that cannot be understood, and then appends nothing of it."""
        obj = sighting.object
        if not sighting.exact:
            uid = obj.details.uid if obj.details else obj.metadata.uid
            when: Stamp = (sighting.arrival, "arrival") if sighting.arrival else (recorder.extent.last_time, "inferred")
            recorder.record_absence(uid, recorder.extent.last_version + 1, when)
            return None
        if obj.subject:
            self._record_event(obj, recorder)
            return None
        kind = self._kinds_by_name.get(obj.kind)
        if not (kind and kind.matches(obj)):
            return None
        try:
            seen = self.observe(replace(sighting, label_keys=recorder.label_keys) if recorder.label_keys else sighting)
        except msgspec.MsgspecError as error:
            raise ValueError(f"{obj.kind} {obj.metadata.name[:253]} is cut short or malformed: {error}") from None
        recorder.record(seen)
        return seen

    @cached_property
    def _kinds_by_name(self) -> dict[str, Kind]:
        return {kind.kind: kind for kind in self.kinds}

    def _record_event(self, event: Object, recorder: Recorder) -> None:
        # Whoever may create Events in one namespace can name any object in them.
        is_about_its_namespace = event.subject and event.subject.namespace == event.metadata.namespace
        announced = self.read_announcement(event) if is_about_its_namespace else None
        if announced and not (announced.repeats_its_subject and recorder.knows(announced.victim_uid)):
            recorder.note(event.metadata.uid, version_of(event), (announced.at, "object"), announced)


class Deployment(NamedTuple):
    """Where a scheduler is usually deployed."""

    namespace: str
    name: str
    config_map: str
    config_key: str


@dataclass(frozen=True, kw_only=True)
class SchedulerSource(Source):
    """The first of its `kinds` is its workload, and access to answers follows the rights to that."""

    dump_command: str
    deployment: Deployment | None = None
    read_options: Callable[[str], Options | None] = lambda _: None  # from the JSON of its configuration
    with_flags: Callable[[Options, str], Options] = lambda options, _: options  # those of its command line
    follows_gates: bool = False  # whether its rules take feature gates
    # What its marks on one of the cluster's pods or Jobs say, and what else only it can read off such a pod.
    read_membership: Callable[[Object], Membership | None] = lambda _: None
    read_pod: Callable[[Object], Sequence[Facet]] = lambda _: ()

    @property
    def workload_kind(self) -> Kind:
        return self.kinds[0]
