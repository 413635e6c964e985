"""Notices what a later list, or a watch that was started again, leaves out: the time between, and workloads.

Neither says what was asked for, so an absence proves a deletion only if Kueue's own count bears it out.
"""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256

from ...facts.kueue.state import WorkloadState
from ...facts.recording import RecordingGap
from ...log import WatchPosition
from ..listings import ListContents, Listings
from ..objects import Sighting
from ..observation import Observation
from ..recorder import Recorder
from .observe import WORKLOADS
from .queues import workloads_counted

_LocalQueue = tuple[str, str]  # its namespace and name


@dataclass
class _Listing:
    """The workloads of one list, or those with which one watch opened."""

    known_until: WatchPosition | None = None  # where the workloads' history ended before
    resumed: WatchPosition | None = None  # a watch's first change
    namespaces: dict[str, str] = field(default_factory=dict[str, str])  # of each workload, by its UID
    version: int = 0
    # The workloads that are in line or hold quota, and how many should be by each LocalQueue's status.
    listed: Counter[_LocalQueue] = field(default_factory=Counter[_LocalQueue])
    counted: dict[_LocalQueue, int] = field(default_factory=dict[_LocalQueue, int])

    def has_all_of(self, local_queue: _LocalQueue) -> bool:
        return local_queue in self.counted and self.listed[local_queue] >= self.counted[local_queue]


class KueueListings(Listings):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._list = _Listing()
        self._watch: _Listing | None = None
        self._added: dict[str, str] = {}  # the present run of ADDED lines
        self._has_opened = False

    def before(self, sighting: Sighting) -> None:
        if sighting.in_list and not self._list.version:
            self._list.known_until = self._recorder.end(WORKLOADS.facts)
        elif sighting.object.kind == WORKLOADS.kind and not sighting.in_list:
            self._follow_watch(sighting)

    def after(self, sighting: Sighting, seen: Observation) -> None:
        metadata, state = sighting.object.metadata, seen.state
        if sighting.in_list:
            self._list.version = max(self._list.version, seen.version)
            if isinstance(state, WorkloadState):
                self._list.namespaces[metadata.uid] = metadata.namespace
                is_counted = state.activation.active and not state.finished
                self._list.listed[metadata.namespace, state.terms.local_queue] += is_counted
            elif sighting.object.kind == "LocalQueue" and (counted := workloads_counted(sighting.object)) is not None:
                self._list.counted[metadata.namespace, metadata.name] = counted
        elif self._watch and not (self._watch.resumed or sighting.added) and isinstance(state, WorkloadState):
            self._watch.resumed = WatchPosition(seen.version, self._recorder.extent.last_time)

    def end_list(self, contents: ListContents) -> None:
        listing, self._list = self._list, _Listing()
        if contents.is_whole:
            self._settle(listing)

    def end_file(self) -> None:
        if listing := self._watch:
            listing.version = self._recorder.extent.last_version
            self._settle(listing)

    def _follow_watch(self, sighting: Sighting) -> None:
        """A watch opens with a run of ADDED lines, among them objects that have a status already."""
        uid, namespace = sighting.object.metadata.uid, sighting.object.metadata.namespace
        if self._added and (not sighting.added or uid in self._added):
            self._added, self._has_opened = {}, False
        if sighting.added:
            self._added[uid] = namespace
            if sighting.listed and not self._has_opened:
                self.end_file()  # The watch before this one is over.
                self._watch = _Listing(self._recorder.end(WORKLOADS.facts), namespaces=self._added.copy())
                self._has_opened = True
        if self._watch and not sighting.deleted:
            self._watch.namespaces[uid] = namespace

    def _settle(self, listing: _Listing) -> None:
        if listing.namespaces:
            self._note_time_between(listing)
            self._account_for_absent(listing)

    def _note_time_between(self, listing: _Listing) -> None:
        start, end = listing.known_until, self._recorder.end(WORKLOADS.facts)
        if start and end and start.version < min(end.version, (listing.resumed or end).version):
            self._recorder.note_gap("not-watched", WORKLOADS.plural, start, listing.resumed or end)

    def _account_for_absent(self, listing: _Listing) -> None:
        recorder, version, time = self._recorder, listing.version, self._recorder.extent.last_time
        # kubectl asks for one namespace, or for all.
        namespaces = {*listing.namespaces.values(), *(namespace for namespace, _ in listing.counted)}
        unlisted: list[str] = []
        for uid in recorder.undeleted(WORKLOADS.first_fact, version):
            state = None if uid in listing.namespaces else recorder.state_of(uid)
            if not isinstance(state, WorkloadState) or state.finished:
                continue
            if listing.has_all_of((state.identity.namespace, state.terms.local_queue)):
                recorder.record_absence(uid, version, (time, "inferred"))
            elif state.identity.namespace in namespaces or len(namespaces) > 1:
                unlisted.append(uid)
        if unlisted:
            subject = f"workloads-unlisted:{version}:{sha256(' '.join(unlisted).encode()).hexdigest()[:12]}"
            gap = RecordingGap("workloads-unlisted", time, version, tuple(unlisted))
            recorder.note(subject, version, (time, "inferred"), gap)
