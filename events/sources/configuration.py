"""Reads a scheduler's version, and its configuration, alone or inside its ConfigMap."""

import io
import re
from typing import BinaryIO

import msgspec

from ..errors import QueuewhyError
from ..facts.configuration import SchedulerConfigured
from .lines import Record, Unreadable
from .objects import Shape
from .records import WrongSort, read_records
from .schedulers import SOURCES


class _ConfigMap(Shape, frozen=True):
    kind: str = ""
    data: dict[str, object] | None = None


def with_version(told: SchedulerConfigured | None, text: str | None) -> SchedulerConfigured | None:
    """With no configuration to tell, the major version tells which scheduler is meant."""
    if text is None:
        return told
    match = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?:[-+].*)?", text.strip())
    fitting = [name for name, source in SOURCES.items() if match and source.major_version == int(match[1])]
    if not match or not (told or fitting):
        raise QueuewhyError(
            f"{text[:40]!r} is not a version of a scheduler that queuewhy knows. Write it like v0.19.2."
        )
    version = "v" + ".".join(part for part in match.groups() if part)
    return SchedulerConfigured(told.name if told else fitting[0], version, told and told.options)


def read_configuration(stream: BinaryIO, name: str) -> SchedulerConfigured:
    try:
        for piece in read_records(stream):
            if isinstance(piece, Unreadable):
                raise ValueError(f"line {piece.line}: {piece.why}")
            if isinstance(piece, Record) and (found := find_configuration(piece.json, name)):
                return found
    except (ValueError, WrongSort, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name} cannot be read as a scheduler's configuration: {error}.") from None
    commands = (f"\n  kubectl get configmap {s.config_map} -n {s.namespace} -o yaml" for s in SOURCES.values())
    raise QueuewhyError(f"{name} holds no scheduler's configuration. One of these prints it:{''.join(commands)}")


def find_configuration(json: str, name: str) -> SchedulerConfigured | None:
    outer = msgspec.json.decode(json, type=_ConfigMap)
    for source in SOURCES.values():
        if outer.kind == "ConfigMap" and outer.data and source.config_key in outer.data:
            return read_configuration(io.BytesIO(str(outer.data[source.config_key]).encode()), name)
        if options := source.read_options(json):
            return SchedulerConfigured(source.name, options=options)
    return None
