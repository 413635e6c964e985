"""Notices what a later list, or a watch that was started again, leaves out."""

from collections import defaultdict

from ...facts.volcano import GroupSubmitted, PodJoined
from ...log import WatchPosition
from ...states import FacetState
from ..objects import Sighting
from ..recorder import Recorder

_FAMILIES = {"PodGroup": "pod-group.", "Pod": "pod."}


class Listings:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._known_until = {kind: recorder.end(family) for kind, family in _FAMILIES.items()}
        self._listed: defaultdict[str, set[str]] = defaultdict(set)
        self._namespaces: set[str] = set()
        self._missed_since: WatchPosition | None = None

    def record(self, sighting: Sighting) -> None:
        found, seen = sighting.object, self._recorder.record(sighting)
        if seen and sighting.in_list:
            self._listed[found.kind].add(seen.uid)
            self._namespaces.add(found.metadata.namespace)
        known = self._known_until.get(found.kind)
        if seen and seen.listed and known and seen.version > known.version:
            self._missed_since = known

    def end_list(self, is_whole: bool) -> None:
        """A list of Queues, and of PodGroups or pods in several namespaces, is taken to hold all of its kinds.

        One that shows a single namespace may have been asked for that alone.
        """
        recorder, listed, namespaces = self._recorder, self._listed, self._namespaces - {""}
        self._listed, self._namespaces = defaultdict(set), set()
        if not (is_whole and listed["Queue"] and (listed["ResourceNode"] or len(namespaces) > 1)):
            return
        saw_deletions = bool(listed["Pod"] and listed["PodGroup"])
        for kind in recorder.source.kinds:
            for uid in recorder.undeleted(kind.first_fact, recorder.last_version) if listed[kind.kind] else ():
                if uid in listed[kind.kind]:
                    continue
                if len(namespaces) > 1 or self._namespace(uid) in (*namespaces, None):
                    recorder.record_absence(uid, recorder.last_version, (recorder.last_time, "inferred"))
                else:
                    saw_deletions = False
        self._note_gaps(saw_deletions)

    def end_file(self) -> None:
        self._note_gaps(saw_deletions=False)

    def _namespace(self, uid: str) -> str | None:
        state = self._recorder.state_of(uid)
        for fact in state.facets.values() if isinstance(state, FacetState) else ():
            if isinstance(fact, GroupSubmitted | PodJoined):
                return (fact.identity if isinstance(fact, GroupSubmitted) else fact).namespace
        return None

    def _note_gaps(self, saw_deletions: bool) -> None:
        start, self._missed_since = self._missed_since, None
        if start and (end := self._recorder.end("pod")) and end.version > start.version:
            self._recorder.note_gap("not-watched", "pods", start, end)
            if not saw_deletions:
                self._recorder.note_gap("deletions-unseen", "pods", start, end)
