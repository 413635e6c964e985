"""Reads manifests that are not applied yet. Kinds that do not bear on scheduling are passed over."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from ...errors import QueuewhyError
from ...queue_facts import Configured, SchedulerConfigured
from ..lines import Record, Unreadable
from ..objects import Shape
from ..records import WrongSort, read_records
from ..sightings import KUEUE_GROUP, decode_object
from .configuration import find_options
from .queues import READERS

_KINDS = (*READERS, "PriorityClass", "ConfigMap", "Configuration")


class _Head(Shape, frozen=True):
    kind: str = ""


def read_manifests(stream: BinaryIO, name: str) -> Iterator[Configured]:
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


def _read(json: str, name: str) -> Iterator[Configured]:
    head = msgspec.json.decode(json, type=_Head)
    if head.kind and not (head.kind.endswith("List") or head.kind in _KINDS):
        return
    found = decode_object(json)
    found = found.object or found
    for item in found.items or ():
        yield from _read(bytes(item).decode(), name)
    if found.kind == "PriorityClass" or (found.kind in READERS and found.api_version.startswith(KUEUE_GROUP + "/")):
        if not found.metadata.name:
            raise ValueError(f"this {found.kind} has no name")
        yield READERS.get(found.kind, READERS["WorkloadPriorityClass"])(found)
    elif found.kind in ("ConfigMap", "Configuration") and (options := find_options(json, name)):
        yield SchedulerConfigured(name="kueue", options=options)
