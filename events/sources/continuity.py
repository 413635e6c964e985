"""Follows where a file shows every write of a source and where it breaks off, and so opens gaps and fills them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..facts.cluster import CLUSTER_STREAM
from ..facts.recording import GapFilled
from ..gaps import BETWEEN_FILES, WHOLE_FILE, Gap
from ..log import WatchPosition
from .kinds import Kind
from .objects import Sighting
from .observation import Observation, created_at
from .recorder import Recorder

_LATEST = 2**62


@dataclass
class _Run:
    """Lines of a watch, or entries of an audit log, with no break between them."""

    opened_at: int | None = None  # the highest resourceVersion among the objects that a watch opened with
    first: WatchPosition | None = None  # its first change
    is_first_dated: bool = False  # The time of that is no mere lower bound.
    resumed: int = _LATEST  # the resourceVersion of its first change to a workload or pod that existed already
    last_version: int = 0
    last_time: int = 0
    kinds: set[str] = field(default_factory=set[str])
    namespaces: set[str] = field(default_factory=set[str])
    is_audited: bool = False
    deleted: set[str] = field(default_factory=set[str])  # by an audit log, which cannot say at which resourceVersion

    @property
    def last(self) -> WatchPosition:
        return WatchPosition(self.last_version, self.last_time)

    def began_by(self, start: WatchPosition) -> bool:
        assert self.first
        return self.first.version <= start.version + 1 or (self.is_first_dated and self.first.time < start.time)


class Continuity:
    """Is told of each sighting of its source in a file, and of each record that could not be read."""

    def __init__(self, recorder: Recorder, kinds: Sequence[Kind]) -> None:
        self._recorder, self._kinds = recorder, {kind.kind: kind for kind in kinds}
        self._short_lived = {kind.kind for kind in kinds if kind.is_short_lived}
        self._has_gaps = bool(recorder.gaps.open_gaps())
        self._run = _Run()
        self._first_run = self._run
        # Of the workloads that the first run finds in being, the one that was made last: its time, UID and kind.
        self._youngest: tuple[int, str, str] | None = None
        self._ended_runs: list[_Run] = []
        self._kinds_seen: set[str] = set()
        self._is_broken = False  # since the last commit
        self._whole_until: WatchPosition | None = None  # the last change before that break, if one is known

    def saw(self, sighting: Sighting, seen: Observation | None) -> None:
        obj = sighting.object
        if not sighting.exact and self._has_gaps:
            self._run.deleted.add(obj.details.uid if obj.details else obj.metadata.uid)
        if seen is None:
            return
        self._kinds_seen.add(obj.kind)
        is_short_lived = obj.kind in self._short_lived
        opens_a_watch = sighting.added and seen.listed and (is_short_lived or seen.version < self._run.last_version)
        if (sighting.in_list or opens_a_watch) and self._run.first:
            self._end_run()
        run = self._run
        if sighting.listed and not sighting.added:  # A list, or what an audit log shows of a read.
            return
        run.kinds.add(obj.kind)
        run.namespaces.add(obj.metadata.namespace)
        run.is_audited |= sighting.arrival is not None
        time, _ = seen.written
        if seen.version > run.last_version:
            run.last_version = seen.version
        if time > run.last_time:
            run.last_time = time
        if seen.version < run.resumed and is_short_lived and not sighting.added:
            run.resumed = seen.version
        if not run.first:
            self._begin_run(sighting, seen, is_short_lived)
        is_mid_stream = run is self._first_run and run.opened_at is None and not sighting.listed
        if is_mid_stream and is_short_lived and run.first and (created := created_at(obj)) < run.first.time:
            self._youngest = max((created, seen.uid, obj.kind), self._youngest or (0, "", ""))

    def _begin_run(self, sighting: Sighting, seen: Observation, is_short_lived: bool) -> None:
        run, obj, (time, time_source) = self._run, sighting.object, seen.written
        if sighting.added and (seen.listed or not is_short_lived):
            run.opened_at = run.last_version
        elif sighting.added or sighting.deleted or sighting.arrival or obj.status:  # A bare setting is no change.
            run.first, run.is_first_dated = WatchPosition(seen.version, time), time_source != "inferred"

    def broke(self) -> None:
        if not self._is_broken:
            self._is_broken, self._whole_until = True, self._run.last if self._run.first else None
        self._end_run()

    def settle(self, has_read_on: bool) -> None:
        """Before a commit. `has_read_on` is whether anything could be read after a break."""
        recorder = self._recorder
        if self._is_broken and has_read_on:
            self.note_unreadable(self._whole_until)
            self._is_broken = False
        for cut in recorder.gaps.open_gaps(["cut-short"]) if self._has_gaps else ():
            self._follow_up(cut)
        self._note_missing_start()

    def note_unreadable(self, since: WatchPosition | None = None) -> None:
        """A lost write bears on all that follows it. `since` is the file's start by default."""
        recorder, extent = self._recorder, self._recorder.extent
        if extent.first and recorder.appended:
            recorder.note_gap("unreadable-records", WHOLE_FILE, since or extent.first, extent.last, self._only_kind)

    def note_cut(self) -> None:
        """The file has merely ended a little earlier. That is a gap only if the history goes on from somewhere else."""
        recorder = self._recorder
        if recorder.appended and (kind := self._main_kind(self._kinds_seen)):
            recorder.note_gap("cut-short", kind.plural, recorder.extent.last, recorder.extent.last, kind.kind)
            self._has_gaps = True
            self.settle(has_read_on=False)

    def fill_gaps(self, is_damaged: bool) -> None:
        """At the file's end, once the recorder has compared all that it had to. Damage is not mended by damage."""
        self._end_run()
        kinds = ["not-watched", "deletions-unseen", "events-lost", *([] if is_damaged else ["unreadable-records"])]
        for run in self._ended_runs:
            for gap in self._recorder.gaps.open_gaps(kinds):
                if (filled := self._filled(gap, run)) and list(gap.without(filled)) != [gap]:
                    self._recorder.fill_gap(gap, filled)

    @property
    def _only_kind(self) -> str:
        return next(iter(self._kinds_seen)) if len(self._kinds_seen) == 1 else ""

    def _main_kind(self, among: set[str]) -> Kind | None:
        """The one whose missed writes matter most."""
        kinds = (kind for kind in self._kinds.values() if kind.kind in among)
        return min(kinds, key=lambda kind: not kind.is_short_lived, default=None)

    def _end_run(self) -> None:
        if self._run.first:
            self._ended_runs.append(self._run)
        self._run = _Run()

    def _follow_up(self, cut: Gap) -> None:
        """Once the history goes on after a file that was cut short, what lies between is a gap."""
        recorder, kind = self._recorder, self._kinds[cut.of_kind]
        recorder.flush()
        following = next(recorder.gaps.writes_of(kind.first_fact, cut.to_version, _LATEST), None)
        if following is None:
            return
        runs = (run for run in (*self._ended_runs, self._run) if run.first and kind.kind in run.kinds)
        if not any(run.began_by(cut.start) and run.last_version >= following.version for run in runs):
            end = WatchPosition(following.version, max(cut.from_time, following.time))
            recorder.note_gap("unreadable-records", kind.plural, cut.start, end, kind.kind)
        recorder.fill_gap(cut, GapFilled(*cut.start, *cut.end))

    def _note_missing_start(self) -> None:
        """A file may be missing, or be cut between two lines. A workload that was made before this one shows that."""
        recorder, first, youngest, self._youngest = self._recorder, self._first_run.first, self._youngest, None
        if not (first and youngest) or recorder.stream.scheduler == CLUSTER_STREAM:  # Not every pod is recorded.
            return
        created, uid, name = youngest
        kind = self._kinds[name]
        if start := recorder.gaps.missed_creation(uid, kind.facts, created, first.version):
            recorder.note_gap("not-watched", BETWEEN_FILES, start, first, kind.kind)

    def _filled(self, gap: Gap, run: _Run) -> GapFilled | None:
        """The part of a gap in which the run shows every write."""
        kind = self._kinds.get(gap.of_kind) if gap.of_kind else self._main_kind(set(self._kinds))
        if not (run.first and kind and kind.kind in run.kinds):
            return None
        if run.first.version > gap.to_version or run.last_version <= gap.from_version:
            return None
        if kind.is_short_lived and run.opened_at is not None and run.resumed >= gap.to_version:
            return None  # This is the watch that ended the gap.
        gaps = self._recorder.gaps
        # A write that is still known only from a later state is one that the file lacks.
        last_missed = gap.to_version - 1 if gap.last_write is None else gap.to_version
        in_gap = gaps.writes_of(kind.first_fact, gap.from_version, last_missed)
        lacking = [write.version for write in in_gap if write.reconstructed and write.uid not in run.deleted]
        opened_before = run.opened_at is not None and run.opened_at <= gap.from_version and not lacking
        start = gap.start if run.began_by(gap.start) or opened_before else run.first
        end = gap.end if self._lasted_through(gap, run) else run.last
        if any(start.version < version <= end.version for version in lacking) or self._is_of_one_namespace(run, kind):
            return None
        return GapFilled(*start, *end)

    def _lasted_through(self, gap: Gap, run: _Run) -> bool:
        """A watch does not show when it ended. It is enough if the list that ended the gap found nothing newer."""
        if gap.last_write is None:  # Then the write that ends the gap was seen.
            return run.last_version >= gap.to_version - 1
        # The file may go on with the objects of another source.
        read_until = self._recorder.extent.last_version if run is self._ended_runs[-1] else run.last_version
        later = self._recorder.gaps.writes(read_until, gap.to_version)
        return run.last_version >= gap.last_write and all(write.uid in run.deleted for write in later)

    def _is_of_one_namespace(self, run: _Run, kind: Kind) -> bool:
        """Whether it may be a watch of one namespace, while others have such objects too."""
        namespaces = run.namespaces - {""}
        if run.is_audited or len(namespaces) != 1:
            return False
        uids = self._recorder.undeleted(kind.first_fact, _LATEST)
        return any(self._recorder.namespace_of(uid) not in (None, *namespaces) for uid in uids)
