"""Reads manifests that are not applied yet. Kinds that do not bear on scheduling are passed over."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from ..errors import QueuewhyError
from ..facts.configuration import Configured
from ..schedulers import SCHEDULERS
from . import cluster
from .configuration import find_configuration
from .lines import Record, Unreadable
from .objects import Object, Shape, decode_object
from .records import WrongSort, read_records
from .schedulers import scheduler_sources


class _Head(Shape, frozen=True):
    kind: str = ""


def read_manifests(stream: BinaryIO, name: str) -> Iterator[tuple[str, Configured]]:
    """Each with the name of the scheduler that it bears on."""
    line = 0
    try:
        for piece in read_records(stream):
            line = piece.line
            if isinstance(piece, Unreadable):
                raise ValueError(piece.why)
            if isinstance(piece, Record):
                yield from _read(piece.json, name)
    except WrongSort as sort:
        raise QueuewhyError(f"{name} is {sort}, not manifests.") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name}:{line}: {error}") from None


def _read(json: str, name: str) -> Iterator[tuple[str, Configured]]:
    kind = msgspec.json.decode(json, type=_Head).kind
    known_kinds = {known.kind for source in (cluster.SOURCE, *scheduler_sources().values()) for known in source.kinds}
    if kind in ("", "ConfigMap", "Configuration") and (configured := find_configuration(json, name)):
        yield configured.name, configured
    elif not kind or kind.endswith("List") or kind in known_kinds:
        record = decode_object(json)
        obj = record.object or record
        for item in obj.items or ():
            yield from _read(bytes(item).decode(), name)
        for scheduler, spec in _specs(obj):
            if not spec.name:
                raise ValueError(f"this {obj.kind} has no name")
            yield scheduler, spec


def _specs(obj: Object) -> Iterator[tuple[str, Configured]]:
    """One of the cluster's objects goes to each scheduler that needs it."""
    of_cluster = cluster.SOURCE.read_manifest(obj)
    for scheduler, source in scheduler_sources().items():
        is_needed = isinstance(of_cluster, SCHEDULERS[scheduler].needs)
        if spec := of_cluster if is_needed else source.read_manifest(obj):
            yield scheduler, spec
