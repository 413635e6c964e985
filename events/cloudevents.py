"""The format of exports and archives: one CloudEvent 1.0 on each line, which holds all that its hash is made from."""

from collections.abc import Iterator
from typing import Annotated, BinaryIO, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta, Raw, Struct, json

from .chain import Entry
from .errors import QueuewhyError
from .event import StoredEvent, TimeSource
from .sources.lines import Lines, is_damage
from .times import format_time, parse_time

_TYPE_PREFIX = "queuewhy."
_Hash = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
_Int32 = Annotated[int, Meta(ge=0, lt=2**31)]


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
    resourceversion: Annotated[str, Meta(pattern="^[0-9]{1,18}$")]  # text, since CloudEvents' integers have 32 bits
    ordinal: _Int32
    timesource: TimeSource
    reconstructed: bool
    typeversion: _Int32
    previous: _Hash
    data: Raw


def as_line(entry: Entry) -> bytes:
    event = entry.event
    cloud_event = _CloudEvent(
        specversion="1.0",
        id=entry.hash.hex(),
        source=f"/queuewhy/{quote(event.cluster, safe='')}/{event.scheduler}",
        type=_TYPE_PREFIX + event.type,
        subject=event.uid,
        time=format_time(event.time),
        datacontenttype="application/json",
        cluster=event.cluster,
        scheduler=event.scheduler,
        resourceversion=str(event.resource_version),
        ordinal=event.ordinal,
        timesource=event.time_source,
        reconstructed=bool(event.reconstructed),
        typeversion=event.version,
        previous=entry.previous.hex(),
        data=Raw(event.data.encode()),
    )
    return json.encode(cloud_event) + b"\n"


def read_entries(file: BinaryIO, name: str) -> Iterator[tuple[int, Entry]]:
    """The entries of a file, each with the number of its line. Their hashes are not checked here."""
    number = 0
    try:
        lines = Lines(file)
        for line in lines:
            number = lines.number
            if line.strip():
                yield number, _as_entry(json.decode(line, type=_CloudEvent))
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name}:{number}: this is not a whole line of `queuewhy log export`: {error}") from None
    except Exception as error:
        if not is_damage(error):
            raise
        raise QueuewhyError(f"{name} is cut short or damaged after line {number}: {error}") from None


def read_intact_entries(file: BinaryIO, name: str) -> Iterator[Entry]:
    """Refuses an entry that does not give its hash. Whether the entries follow each other is not checked here."""
    for number, entry in read_entries(file, name):
        if not entry.is_intact:
            raise QueuewhyError(f"{name}:{number}: this event was changed: it does not give its hash.")
        yield entry


def _as_entry(cloud_event: _CloudEvent) -> Entry:
    # The hash covers the data as it was stored, without the spaces that a JSON tool may have added since.
    compact_data = json.format(bytes(cloud_event.data), indent=-1).decode()
    event = StoredEvent(
        cluster=cloud_event.cluster,
        scheduler=cloud_event.scheduler,
        uid=cloud_event.subject,
        resource_version=int(cloud_event.resourceversion),
        ordinal=cloud_event.ordinal,
        time=parse_time(cloud_event.time),
        time_source=cloud_event.timesource,
        reconstructed=int(cloud_event.reconstructed),
        type=cloud_event.type.removeprefix(_TYPE_PREFIX),
        version=cloud_event.typeversion,
        data=compact_data,
    )
    return Entry(event, bytes.fromhex(cloud_event.previous), bytes.fromhex(cloud_event.id))
