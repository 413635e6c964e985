"""Unwraps watch lines, lists and audit entries into sightings of single objects."""

from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

import msgspec

from .audit import Audited, exact_time, has_body, has_written, is_dry_run, responded_with
from .cluster.removals import Removal, read_removal
from .exports import NoExport, read_export
from .lines import ListEnd, Piece, Record, Unreadable
from .objects import Object, Sighting, decode_object
from .records import read_records
from .routing import Router

_REMEMBERED = 200_000
_CHANGES = "MODIFIED", "ADDED", "DELETED"
NOT_AN_OBJECT = "this is not a Kubernetes object"


class FromFile(NamedTuple):
    """The items that follow are from this file of a folder or an archive."""

    name: str


Item = Sighting | Removal | Unreadable | ListEnd | FromFile


class Unwrapper:
    """Reads the records of one file, and notes what sort of file it turned out to be."""

    def __init__(self, router: Router) -> None:
        self.router = router
        self.foreign_kinds: Counter[str] = Counter()
        self.empty_lists = 0
        self.manifests = 0
        self.blind_to_deletions = False
        # The writes that an audit log has with and without the object, by resource.
        self._writes_shown: Counter[str] = Counter()
        self.writes_not_shown: Counter[str] = Counter()
        self._bare_uids: set[str] = set()

    @property
    def has_missed_writes(self) -> bool:
        """Whether an audit log shows the history of some kind only in part."""
        return any(self._writes_shown[resource] for resource in self.writes_not_shown)

    def read(self, stream: BinaryIO) -> Iterator[Item | Audited]:
        for piece in read_records(stream):
            if isinstance(piece, Record) and piece.decoded and _is_plain_change(piece.decoded):  # as nearly all are
                if sighting := self._change(piece.decoded.type, cast(Object, piece.decoded.object), piece.line):
                    yield sighting
            else:
                yield from self._unwrap(piece)

    def include(self, other: "Unwrapper") -> None:
        """Adds what was noted of another file."""
        self.foreign_kinds += other.foreign_kinds
        self.empty_lists += other.empty_lists
        self.manifests += other.manifests
        self._writes_shown += other._writes_shown
        self.writes_not_shown += other.writes_not_shown

    def _unwrap(self, piece: Piece) -> Iterator[Item | Audited]:
        if not isinstance(piece, Record):
            yield piece
            return
        try:
            try:
                yield from self._record(piece.decoded or decode_object(piece.json), piece)
            except msgspec.ValidationError as error:
                yield from self._export(piece, str(error))
        except ValueError as error:
            yield Unreadable(piece.line, f"the record is cut short or damaged: {error}")

    def _record(self, record: Object, piece: Record) -> Iterator[Item | Audited]:
        line = piece.line
        if record.object is not None:
            yield from self._watch_line(record.type, record.object, line)
        elif record.stage is not None:
            yield from self._audit_entry(record, line, "", piece.in_list)
        elif record.items is not None or record.kind.endswith("List"):
            self.empty_lists += not record.items
            for item in record.items or ():
                yield from self._unwrap(Record(line, bytes(item).decode(), in_list=True))
            yield ListEnd(line)
        elif not record.kind and not record.metadata.name:
            yield from self._export(piece, "it has no kind")
        elif not (source := self._source_of(record)):
            return
        elif _is_manifest(record):
            self.manifests += 1
        else:
            listed = piece.in_list or self._is_first_bare(record)
            yield Sighting(line, source, record, listed, in_list=piece.in_list)

    def _watch_line(self, change: str | None, changed: Object, line: int) -> Iterator[Sighting | Unreadable]:
        if change in _CHANGES:
            if changed.items is not None:  # Older kubectl opens a watch with the whole list.
                for item in map(decode_object, changed.items):
                    if source := self._source_of(item):
                        yield Sighting(line, source, item, listed=True, added=True)
            elif sighting := self._change(change, changed, line):
                yield sighting
        elif change == "ERROR":
            yield Unreadable(line, f"the watch ended with an error, so changes may be missing: {changed.message}")
        elif change != "BOOKMARK":
            yield Unreadable(line, "the watch line is cut short or has an unknown type")

    def _change(self, change: str | None, changed: Object, line: int) -> Sighting | None:
        if not (source := self._source_of(changed)):
            return None
        # A watch opens with an ADDED line for each object that exists already.
        listed = change == "ADDED" and bool(changed.status)
        return Sighting(line, source, changed, listed, deleted=change == "DELETED", added=change == "ADDED")

    def _export(self, piece: Record, problem: str) -> Iterator[Item | Audited]:
        """`problem` is what is wrong with the record if it is in no cloud's wrapper either."""
        try:
            exported = read_export(piece.json)
        except NoExport:
            yield Unreadable(piece.line, f"{NOT_AN_OBJECT}: {problem}")
            return
        is_batch = len(exported) > 1
        for text, cluster in exported:
            if text is None:
                self.foreign_kinds["lines of other logs than the API server's audit log"] += 1
                continue
            try:
                yield from self._audit_entry(decode_object(text), piece.line, cluster, piece.in_list or is_batch)
            except (ValueError, RecursionError) as error:
                yield Unreadable(piece.line, f"an audit entry is cut short or damaged: {error}")
        if is_batch:
            yield ListEnd(piece.line)

    def _audit_entry(self, entry: Object, line: int, cluster: str, in_list: bool) -> Iterator[Audited]:
        if is_dry_run(entry):
            return
        removal = read_removal(entry)
        if items := [*([removal] if removal else []), *self._shown_by(entry, line)]:
            yield Audited(line, exact_time(entry), items, cluster, in_list)

    def _shown_by(self, entry: Object, line: int) -> Iterator[Sighting]:
        target = entry.object_ref
        source = target and self.router.source_of_resource(target.api_group, target.resource)
        if not (target and source):
            self.foreign_kinds["audit entries of other API groups"] += 1
        elif has_body(entry.response_object):
            self._writes_shown[target.resource] += has_written(entry)
            for sighting in responded_with(entry, source, line):
                # A subresource, such as a pod's binding, answers with another kind.
                if sighting.object.kind == "Status" or self._source_of(sighting.object) == source:
                    yield sighting
        else:
            self.foreign_kinds["audit entries below the level RequestResponse"] += 1
            if has_written(entry):
                self.writes_not_shown[target.resource] += 1

    def _source_of(self, obj: Object) -> str | None:
        if name := self.router.source_of(obj):
            return name
        self.foreign_kinds[f"{obj.kind[:60] or 'other'} objects"] += 1
        return None

    def _is_first_bare(self, obj: Object) -> bool:
        """Plain `kubectl get -w` prints each change as a bare object, and a deletion just the same."""
        if obj.metadata.uid in self._bare_uids:
            self.blind_to_deletions = True
            return False
        if len(self._bare_uids) < _REMEMBERED:
            self._bare_uids.add(obj.metadata.uid)
        return bool(obj.status)


def _is_plain_change(record: Object) -> bool:
    """A watch line with one object."""
    return record.type in _CHANGES and record.object is not None and record.object.items is None


def _is_manifest(obj: Object) -> bool:
    """It has nothing that the API server adds. An object that is merely cut short has lost its name first."""
    metadata = obj.metadata
    return bool(metadata.name or obj.spec) and not (metadata.uid or metadata.creation_timestamp or obj.subject)
