"""Unwraps watch lines, lists and audit entries into sightings of single objects."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from ..times import parse_time
from .cluster.removals import Removal, read_removal
from .lines import ListEnd, Piece, Record, Unreadable
from .objects import Object, Shape, Sighting, decode_object, is_absent
from .routing import Router

_REMEMBERED = 200_000

Item = Sighting | Removal | Unreadable | ListEnd


class Unwrapper:
    """Reads the records of one file, and notes what sort of file it turned out to be."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self.foreign_kinds: Counter[str] = Counter()
        self.empty_lists = 0
        self.blind_to_deletions = False
        self._bare_uids: set[str] = set()

    def unwrap(self, piece: Piece) -> Iterator[Item]:
        if not isinstance(piece, Record):
            yield piece
            return
        try:
            yield from self._record(decode_object(piece.json), piece)
        except msgspec.ValidationError as error:
            yield Unreadable(piece.line, f"this is not a Kubernetes object: {error}")
        except ValueError as error:
            yield Unreadable(piece.line, f"the record is cut short or damaged: {error}")

    def _record(self, record: Object, piece: Record) -> Iterator[Item]:
        line = piece.line
        if record.object is not None:
            yield from self._watch_line(record.type, record.object, line)
        elif record.stage is not None:
            if (removal := read_removal(record)) and not _is_dry_run(record):
                yield removal
            yield from self._audit_entry(record, line)
        elif record.items is not None or record.kind.endswith("List"):
            self.empty_lists += not record.items
            for item in record.items or ():
                yield from self.unwrap(Record(line, bytes(item).decode(), in_list=True))
            yield ListEnd(line)
        elif not record.kind and not record.metadata.name:
            yield Unreadable(line, "this is not a Kubernetes object: it has no kind")
        elif source := self._source_of(record):
            listed = piece.in_list or self._is_first_bare(record)
            yield Sighting(line, source, record, listed, in_list=piece.in_list)

    def _watch_line(self, change: str | None, changed: Object, line: int) -> Iterator[Sighting | Unreadable]:
        if change in ("ADDED", "MODIFIED", "DELETED"):
            if changed.items is not None:  # Older kubectl opens a watch with the whole list.
                for item in map(decode_object, changed.items):
                    if source := self._source_of(item):
                        yield Sighting(line, source, item, listed=True, added=True)
            elif source := self._source_of(changed):
                # A watch opens with an ADDED line for each object that exists already.
                listed = change == "ADDED" and bool(changed.status)
                yield Sighting(line, source, changed, listed, deleted=change == "DELETED", added=change == "ADDED")
        elif change == "ERROR":
            yield Unreadable(line, f"the watch ended with an error, so changes may be missing: {changed.message}")
        elif change != "BOOKMARK":
            yield Unreadable(line, "the watch line is cut short or has an unknown type")

    def _audit_entry(self, entry: Object, line: int) -> Iterator[Sighting]:
        source = entry.object_ref and self._router.source_of_resource(
            entry.object_ref.api_group, entry.object_ref.resource
        )
        if not source:
            self.foreign_kinds["audit entries of other API groups"] += 1
            return
        if bytes(entry.response_object) in (b"", b"null"):
            self.foreign_kinds["audit entries below the level RequestResponse"] += 1
            return
        if _is_dry_run(entry):
            return
        response = decode_object(entry.response_object)
        arrival = parse_time(entry.stage_timestamp) if entry.stage_timestamp else None
        deleting = entry.verb.startswith("delete")
        if response.kind == "Status":
            if deleting and bytes(response.status) == b'"Success"' and response.details:
                yield Sighting(line, source, response, listed=False, deleted=True, exact=False, arrival=arrival)
            return
        is_read = entry.verb in ("get", "list")
        for obj in [response] if response.items is None else map(decode_object, response.items):
            if self._source_of(obj) == source:  # A subresource, such as a pod's binding, answers with another kind.
                yield Sighting(line, source, obj, listed=is_read, arrival=None if is_read else arrival)
                if (deleting or obj.metadata.deletion_timestamp) and not _lingers(obj):
                    yield Sighting(line, source, obj, listed=False, deleted=True, exact=False, arrival=arrival)

    def _source_of(self, obj: Object) -> str | None:
        if name := self._router.source_of(obj):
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


class _DeleteOptions(Shape, frozen=True):
    dry_run: list[str] | None = None


def _is_dry_run(entry: Object) -> bool:
    """A deletion has its options in the request's body, and any other request in its URL."""
    if "dryRun=" in entry.request_uri:
        return True
    has_options = entry.verb.startswith("delete") and not is_absent(entry.request_object)
    return has_options and bool(msgspec.json.decode(entry.request_object, type=_DeleteOptions).dry_run)


def _lingers(deleted: Object) -> bool:
    return bool(deleted.metadata.finalizers or deleted.metadata.deletion_grace_period_seconds)
