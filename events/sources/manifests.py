"""Reads manifests that are not applied yet. Kinds that do not bear on scheduling are passed over."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from ..errors import QueuewhyError
from ..facts.configuration import Configured
from .configuration import find_configuration
from .lines import Record, Unreadable
from .objects import Shape, decode_object
from .records import WrongSort, read_records
from .schedulers import SOURCES

_KINDS = {kind.kind for source in SOURCES.values() for kind in source.kinds}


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
    if kind in ("", "ConfigMap", "Configuration") and (told := find_configuration(json, name)):
        yield told.name, told
    elif not kind or kind.endswith("List") or kind in _KINDS:
        found = decode_object(json)
        found = found.object or found
        for item in found.items or ():
            yield from _read(bytes(item).decode(), name)
        for source in SOURCES.values():
            if spec := source.read_manifest(found):
                if not spec.name:
                    raise ValueError(f"this {found.kind} has no name")
                yield source.name, spec
