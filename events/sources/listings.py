"""Notices what a later list, or a watch that was started again, leaves out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..log import WatchPosition
from ..states import SettingState
from .kinds import Kind
from .objects import Sighting
from .observation import Observation
from .recorder import Extent, Recorder


@dataclass
class ListContents:
    """What one list held, of all sources."""

    uids: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by kind
    namespaces: set[str] = field(default_factory=set[str])
    extent: Extent = field(default_factory=Extent)
    has_queues: bool = False
    is_whole: bool = True  # Every item could be read.

    def add(self, sighting: Sighting, observation: Observation) -> None:
        obj = sighting.object
        self.uids[obj.kind].add(observation.uid)
        written_at, _ = observation.written
        self.extent.include(observation.version, written_at)
        if obj.metadata.namespace:
            self.namespaces.add(obj.metadata.namespace)
        if isinstance(observation.state, SettingState) and observation.state.spec.is_queue:
            self.has_queues = True

    @property
    def is_a_dump(self) -> bool:
        """A list does not say what was asked for. This much is taken as proof that no selector narrowed it."""
        return self.is_whole and self.has_queues and bool(self.uids["Node"] or len(self.namespaces) > 1)

    def covers(self, namespace: str | None) -> bool:
        """Whether the list includes that namespace. One that shows a single namespace may be of that one alone."""
        return namespace is None or namespace in self.namespaces or len(self.namespaces) > 1


class Listings:
    """Is told of each sighting of its source in a file. This base class concludes nothing from them."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def before(self, sighting: Sighting) -> None:
        """The sighting is about to be recorded."""

    def after(self, sighting: Sighting, observation: Observation) -> None:
        """The sighting was recorded."""

    def end_list(self, contents: ListContents) -> None: ...

    def end_file(self) -> None: ...


class DumpListings(Listings):
    """Takes a dump to hold all objects of its kinds, so that what it leaves out counts as deleted."""

    def __init__(
        self, recorder: Recorder, kinds: Sequence[Kind], short_lived: Sequence[Kind], companions: Sequence[Kind] = ()
    ):
        """Objects of the `short_lived` kinds come and go between two dumps, which leaves a gap.

        A dump accounts for their deletions only if it also holds the `companions`, such as the pods of PodGroups.
        """
        super().__init__(recorder)
        self._kinds = kinds
        self._companions = companions
        self._short_lived = {kind.kind: kind for kind in short_lived}
        self._known_until = {kind: recorder.end(kind.facts) for kind in short_lived}
        self._missed_since: dict[Kind, WatchPosition] = {}

    def after(self, sighting: Sighting, observation: Observation) -> None:
        if observation.listed and (kind := self._short_lived.get(sighting.object.kind)):
            known_until = self._known_until[kind]
            if known_until and observation.version > known_until.version:
                self._missed_since[kind] = known_until

    def end_list(self, contents: ListContents) -> None:
        if not contents.is_a_dump:
            return
        accounted_for: list[Kind] = []
        for kind in self._kinds:
            if contents.uids[kind.kind] and self._record_deletions(kind, contents):
                accounted_for.append(kind)
        has_companions = all(contents.uids[kind.kind] for kind in self._companions)
        self._note_gaps(accounted_for if has_companions else [], max(self._recorder.extent.last, contents.extent.last))

    def end_file(self) -> None:
        self._note_gaps([], self._recorder.extent.last)

    def _record_deletions(self, kind: Kind, contents: ListContents) -> bool:
        """Records the deletions that the list proves, and says whether it accounts for every object of the kind."""
        recorder = self._recorder
        # An object of any source in the list shows that the list was made after that object's last write.
        version, time = max(recorder.extent.last, contents.extent.last)
        absent = [uid for uid in recorder.undeleted(kind.first_fact, version) if uid not in contents.uids[kind.kind]]
        deleted = [uid for uid in absent if contents.covers(recorder.namespace_of(uid))]
        for uid in deleted:
            recorder.record_absence(uid, version, (time, "inferred"))
        return len(deleted) == len(absent)

    def _note_gaps(self, accounted_for: Sequence[Kind], dumped: WatchPosition) -> None:
        missed, self._missed_since = self._missed_since, {}
        for kind, start in missed.items():
            end = self._recorder.end(kind.facts)
            if end and end.version > start.version:
                if kind in accounted_for:  # The gap reaches to where the deletions were placed.
                    self._recorder.note_gap("not-watched", kind.plural, start, max(end, dumped), kind.kind, end.version)
                else:
                    self._recorder.note_gap("not-watched", kind.plural, start, end, kind.kind)
                    self._recorder.note_gap("deletions-unseen", kind.plural, start, end, kind.kind)
