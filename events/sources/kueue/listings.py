"""Notices what a later list, or a watch that was started again, leaves out: the time between, and workloads.

Neither says what was asked for, so an absence proves a deletion only if Kueue's own count bears it out.
"""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256

from ...facts.kueue.state import WorkloadState
from ...facts.kueue.workloads import Submitted
from ...facts.recording import RecordingGap
from ...log import WatchPosition
from ..objects import Sighting
from ..recorder import Recorder
from ..stamps import version_of
from .queues import workloads_counted

_FAMILY = "workload."


@dataclass
class _Listing:
    known_until: WatchPosition | None = None  # where the workloads' history ended before
    resumed: WatchPosition | None = None  # a watch's first change
    namespaces: dict[str, str] = field(default_factory=dict[str, str])  # of each workload, by its UID
    version: int = 0
    # By namespace and LocalQueue: the workloads that are in line or hold quota, and how many should be.
    listed: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])
    counted: dict[tuple[str, str], int] = field(default_factory=dict[tuple[str, str], int])


class Listings:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._list = _Listing()
        self._watch: _Listing | None = None
        self._added: dict[str, str] = {}  # the present run of ADDED lines
        self._has_opened = False

    def record(self, sighting: Sighting) -> None:
        found = sighting.object
        metadata = found.metadata
        if sighting.in_list and not self._list.version:
            self._list.known_until = self._recorder.end(_FAMILY)
        elif found.kind == "Workload" and not sighting.in_list:
            self._follow_watch(sighting)
        seen = self._recorder.record(sighting)
        state = seen and seen.state
        if sighting.in_list and state:
            self._list.version = max(self._list.version, version_of(found))
            if isinstance(state, WorkloadState):
                self._list.namespaces[metadata.uid] = metadata.namespace
                is_counted = state.activation.active and not state.finished
                self._list.listed[metadata.namespace, state.terms.local_queue] += is_counted
            elif found.kind == "LocalQueue" and (counted := workloads_counted(found)) is not None:
                self._list.counted[metadata.namespace, metadata.name] = counted
        elif self._watch and not (self._watch.resumed or sighting.added) and isinstance(state, WorkloadState):
            self._watch.resumed = WatchPosition(version_of(found), self._recorder.last_time)

    def end_list(self, is_whole: bool) -> None:
        listing, self._list = self._list, _Listing()
        if is_whole:
            self._settle(listing)

    def end_file(self) -> None:
        if listing := self._watch:
            listing.version = self._recorder.last_version
            self._settle(listing)

    def _follow_watch(self, sighting: Sighting) -> None:
        """A watch opens with a run of ADDED lines, among them objects that have a status already."""
        uid, namespace = sighting.object.metadata.uid, sighting.object.metadata.namespace
        if self._added and (not sighting.added or uid in self._added):
            self._added, self._has_opened = {}, False
        if sighting.added:
            self._added[uid] = namespace
            if sighting.listed and not self._has_opened:
                self.end_file()
                self._watch, self._has_opened = _Listing(self._recorder.end(_FAMILY), None, self._added.copy()), True
        if self._watch and not sighting.deleted:
            self._watch.namespaces[uid] = namespace

    def _settle(self, listing: _Listing) -> None:
        recorder, version = self._recorder, listing.version
        if not listing.namespaces:
            return
        start, end = listing.known_until, recorder.end(_FAMILY)
        if start and end and start.version < min(end.version, (listing.resumed or end).version):
            recorder.note_gap("not-watched", "workloads", start, listing.resumed or end)
        # kubectl asks for one namespace, or for all.
        scope = {*listing.namespaces.values(), *(namespace for namespace, _ in listing.counted)}
        unlisted: list[str] = []
        for uid in recorder.undeleted(Submitted.type, version):
            state = None if uid in listing.namespaces else recorder.state_of(uid)
            if not isinstance(state, WorkloadState) or state.finished:
                continue
            if state.identity.namespace in scope or len(scope) > 1:
                key = state.identity.namespace, state.terms.local_queue
                if key in listing.counted and listing.listed[key] >= listing.counted[key]:
                    recorder.record_absence(uid, version, (recorder.last_time, "inferred"))
                else:
                    unlisted.append(uid)
        if unlisted:
            subject = f"workloads-unlisted:{version}:{sha256(' '.join(unlisted).encode()).hexdigest()[:12]}"
            gap = RecordingGap("workloads-unlisted", recorder.last_time, version, tuple(unlisted))
            recorder.note(subject, version, (recorder.last_time, "inferred"), gap)
