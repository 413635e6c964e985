"""Reads manifests that are not applied yet. Kinds that do not bear on scheduling are passed over."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from ..errors import QueuewhyError
from ..facts.configuration import Configured
from ..schedulers import SCHEDULERS
from ..text import plain
from . import cluster
from .bundles import files_in, is_named_json_or_yaml
from .configuration import find_configuration
from .lines import Record, Unreadable
from .objects import Object, Shape, decode_object
from .records import WrongSort, read_records
from .schedulers import scheduler_sources


class _KindOnly(Shape, frozen=True):
    kind: str = ""


def read_manifests(source: BinaryIO | Path, name: str) -> Iterator[tuple[str, Configured]]:
    """Yields what each manifest configures, after the name of the scheduler that it bears on.

    Of a folder or an archive it reads the files that are named as JSON or YAML, as kubectl does.
    """
    if (files := files_in(name, source)) is not None:
        for file_name, stream in files:
            if is_named_json_or_yaml(file_name):
                yield from _read_file(stream, file_name)
    else:
        yield from _read_file(cast(BinaryIO, source), name)


def _read_file(stream: BinaryIO, file_name: str) -> Iterator[tuple[str, Configured]]:
    line = 0
    try:
        for piece in read_records(stream):
            line = piece.line
            if isinstance(piece, Unreadable):
                raise ValueError(piece.why)
            if isinstance(piece, Record):
                yield from _read_document(piece.json, file_name)
    except WrongSort as sort:
        raise QueuewhyError(f"{file_name} is {sort}.") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{file_name}:{line}: {plain(error)}") from None


def _read_document(json: str, file_name: str) -> Iterator[tuple[str, Configured]]:
    kind = msgspec.json.decode(json, type=_KindOnly).kind
    known_kinds = {known.kind for source in (cluster.SOURCE, *scheduler_sources().values()) for known in source.kinds}
    if kind in ("", "ConfigMap", "Configuration") and (configured := find_configuration(json, file_name)):
        yield configured.name, configured
    elif not kind or kind.endswith("List") or kind in known_kinds:
        record = decode_object(json)
        obj = record.object or record  # A watch line wraps its object.
        for item in obj.items or ():
            yield from _read_document(bytes(item).decode(), file_name)
        for scheduler, spec in _specs_by_scheduler(obj):
            if not spec.name:
                raise ValueError(f"this {obj.kind} has no name")
            yield scheduler, spec


def _specs_by_scheduler(obj: Object) -> Iterator[tuple[str, Configured]]:
    """One of the cluster's objects goes to each scheduler that needs it."""
    cluster_spec = cluster.SOURCE.read_manifest(obj)
    for scheduler, source in scheduler_sources().items():
        is_needed = isinstance(cluster_spec, SCHEDULERS[scheduler].needs)
        spec = cluster_spec if is_needed else source.read_manifest(obj)
        if spec:
            yield scheduler, spec
