"""Entries as CloudEvents 1.0, one JSON object on each line. A line holds all that its hash is made from."""

from collections.abc import Iterator
from typing import Annotated, BinaryIO, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta, Raw, Struct, json

from .chain import Entry, link
from .errors import QueuewhyError
from .event import StoredEvent, TimeSource
from .sources.lines import Lines, is_damage
from .times import format_time, parse_time

_PREFIX = "queuewhy."
_Hash = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
_Small = Annotated[int, Meta(ge=0, lt=2**31)]


class _CloudEvent(Struct, frozen=True, gc=False):
    specversion: Literal["1.0"]
    id: _Hash
    source: str
    type: str
    subject: str
    time: str
    datacontenttype: str
    cluster: str
    scheduler: str
    resourceversion: Annotated[str, Meta(pattern="^[0-9]{1,18}$")]  # An attribute's integers have 32 bits.
    ordinal: _Small
    timesource: TimeSource
    reconstructed: bool
    typeversion: _Small
    previous: _Hash
    data: Raw


def as_line(entry: Entry) -> bytes:
    cluster, scheduler, uid, version, ordinal, time, time_source, reconstructed, name, type_version, data = entry.row
    event = _CloudEvent(
        "1.0",
        entry.hash.hex(),
        f"/queuewhy/{quote(cluster, safe='')}/{scheduler}",
        _PREFIX + name,
        uid,
        format_time(time),
        "application/json",
        cluster,
        scheduler,
        str(version),
        ordinal,
        time_source,
        bool(reconstructed),
        type_version,
        entry.previous.hex(),
        Raw(data.encode()),
    )
    return json.encode(event) + b"\n"


def read_entries(stream: BinaryIO, name: str) -> Iterator[tuple[int, Entry]]:
    """Each with its line. Whether they follow each other is not checked here."""
    number = 0
    try:
        for line in (lines := Lines(stream)):
            number = lines.number
            if line.strip():
                yield number, _entry(json.decode(line, type=_CloudEvent))
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name}:{number}: this is not a whole line of `queuewhy log export`: {error}") from None
    except Exception as error:
        if not is_damage(error):
            raise
        raise QueuewhyError(f"{name} is cut short or damaged after line {number}: {error}") from None


def unchanged(entries: Iterator[tuple[int, Entry]], name: str) -> Iterator[Entry]:
    for number, entry in entries:
        if link(entry.previous, entry.row) != entry.hash:
            raise QueuewhyError(f"{name}:{number}: this event was changed: it does not give its hash.")
        yield entry


def _entry(e: _CloudEvent) -> Entry:
    origin = e.cluster, e.scheduler, e.subject, int(e.resourceversion), e.ordinal
    data = json.format(bytes(e.data), indent=-1).decode()
    fact = e.type.removeprefix(_PREFIX), e.typeversion, data
    row = StoredEvent(*origin, parse_time(e.time), e.timesource, int(e.reconstructed), *fact)
    return Entry(row, bytes.fromhex(e.previous), bytes.fromhex(e.id))
