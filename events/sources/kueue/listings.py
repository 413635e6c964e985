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
from ..objects import Object, Sighting
from ..observation import Observation
from ..recorder import Recorder
from .observe import WORKLOADS
from .queue_status import reported_workload_count

_LocalQueue = tuple[str, str]  # its namespace and name


@dataclass
class _Listing:
    """The workloads of one list, or those with which one watch opened."""

    known_until: WatchPosition | None = None  # where the workloads' history ended before
    resumed: WatchPosition | None = None  # a watch's first change
    namespace_by_uid: dict[str, str] = field(default_factory=dict[str, str])
    version: int = 0  # the highest resourceVersion in it
    # The workloads that are in line or hold quota, and how many should be by each LocalQueue's status.
    listed_counts: Counter[_LocalQueue] = field(default_factory=Counter[_LocalQueue])
    reported_counts: dict[_LocalQueue, int] = field(default_factory=dict[_LocalQueue, int])
    has_lost_some: bool = False  # It proves a deletion that nobody saw.
    accounts_for_all: bool = True  # Each live workload is in it, or is noted as deleted or unlisted.

    def has_all_of(self, local_queue: _LocalQueue) -> bool:
        reported = self.reported_counts.get(local_queue)
        return reported is not None and self.listed_counts[local_queue] >= reported


class KueueListings(Listings):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._list = _Listing()
        self._watch: _Listing | None = None
        self._added: dict[str, str] = {}  # the namespace of each UID in the present run of ADDED lines
        self._run_opened_a_watch = False

    def before(self, sighting: Sighting) -> None:
        if sighting.in_list and not self._list.version:
            self._list.known_until = self._recorder.end(WORKLOADS.facts)
        elif sighting.object.kind == WORKLOADS.kind and not sighting.in_list:
            self._follow_watch(sighting)

    def after(self, sighting: Sighting, observation: Observation) -> None:
        if sighting.in_list:
            self._count_item(sighting.object, observation)
            return
        is_a_change = not sighting.added and isinstance(observation.state, WorkloadState)
        if is_a_change and self._watch and not self._watch.resumed:
            self._watch.resumed = WatchPosition(observation.version, self._recorder.extent.last_time)

    def end_list(self, contents: ListContents) -> None:
        listing, self._list = self._list, _Listing()
        if contents.is_whole:
            self._conclude(listing)

    def end_file(self) -> None:
        if listing := self._watch:
            listing.version = self._recorder.extent.last_version
            self._conclude(listing)

    def _count_item(self, obj: Object, observation: Observation) -> None:
        listing, metadata, state = self._list, obj.metadata, observation.state
        listing.version = max(listing.version, observation.version)
        if isinstance(state, WorkloadState):
            listing.namespace_by_uid[metadata.uid] = metadata.namespace
            if state.activation.active and not state.finished:
                listing.listed_counts[metadata.namespace, state.terms.local_queue] += 1
        elif obj.kind == "LocalQueue" and (count := reported_workload_count(obj)) is not None:
            listing.reported_counts[metadata.namespace, metadata.name] = count

    def _follow_watch(self, sighting: Sighting) -> None:
        """A watch opens with a run of ADDED lines, among them objects that have a status already."""
        uid, namespace = sighting.object.metadata.uid, sighting.object.metadata.namespace
        run_is_over = not sighting.added or uid in self._added
        if self._added and run_is_over:
            self._added = {}
            self._run_opened_a_watch = False
        if sighting.added:
            self._added[uid] = namespace
            if sighting.listed and not self._run_opened_a_watch:
                self.end_file()  # The watch before this one is over.
                self._watch = _Listing(self._recorder.end(WORKLOADS.facts), namespace_by_uid=self._added.copy())
                self._run_opened_a_watch = True
        if self._watch and not sighting.deleted:
            self._watch.namespace_by_uid[uid] = namespace

    def _conclude(self, listing: _Listing) -> None:
        if listing.namespace_by_uid:
            self._account_for_absent(listing)
            self._note_unwatched_time(listing)

    def _note_unwatched_time(self, listing: _Listing) -> None:
        start, end = listing.known_until, self._recorder.end(WORKLOADS.facts)
        if not start or not end:
            return
        if listing.has_lost_some:
            end = max(end, WatchPosition(listing.version, self._recorder.extent.last_time))
        resumed = listing.resumed or end
        if start.version < min(end.version, resumed.version):
            last_write = resumed.version if listing.accounts_for_all else None
            self._recorder.note_gap("not-watched", WORKLOADS.plural, start, resumed, WORKLOADS.kind, last_write)

    def _account_for_absent(self, listing: _Listing) -> None:
        """A live workload that the listing lacks was deleted, if its LocalQueue's count agrees. Else it is a gap."""
        recorder = self._recorder
        version, time = listing.version, recorder.extent.last_time
        namespaces = set(listing.namespace_by_uid.values())
        namespaces.update(namespace for namespace, _ in listing.reported_counts)
        has_all_namespaces = len(namespaces) > 1  # kubectl asks for one namespace, or for all.
        unlisted: list[str] = []
        for uid in recorder.undeleted(WORKLOADS.first_fact, version):
            if uid in listing.namespace_by_uid:
                continue
            state = recorder.state_of(uid)
            if not isinstance(state, WorkloadState) or state.finished:
                continue
            if listing.has_all_of((state.identity.namespace, state.terms.local_queue)):
                recorder.record_absence(uid, version, (time, "inferred"))
                listing.has_lost_some = True
            elif has_all_namespaces or state.identity.namespace in namespaces:
                unlisted.append(uid)
            else:
                listing.accounts_for_all = False
        if unlisted:
            digest = sha256(" ".join(unlisted).encode()).hexdigest()[:12]
            gap = RecordingGap("workloads-unlisted", time, version, tuple(unlisted))
            recorder.note(f"workloads-unlisted:{version}:{digest}", version, (time, "inferred"), gap)
