"""The hash chain over each cluster's stored events.

It shows an edit. It shows a cut tail or a wholesale rewrite only against a head that was kept elsewhere.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from hashlib import sha256

import msgspec

from .event import Row

GENESIS = bytes(32)


def link(previous: bytes, row: Row) -> bytes:
    return sha256(previous + msgspec.json.encode(row)).digest()


@dataclass
class ChainCheck:
    events: int = 0
    heads: dict[str, str] = field(default_factory=dict[str, str])  # by cluster
    first_bad: tuple[int, Row] | None = None  # its position and content
    missing_heads: set[str] = field(default_factory=set[str])

    @property
    def ok(self) -> bool:
        return self.first_bad is None and not self.missing_heads


def check_chain(stored: Iterable[tuple[int, Row, bytes]], saved_heads: Collection[str] = ()) -> ChainCheck:
    check = ChainCheck(missing_heads={head.lower() for head in saved_heads})
    for position, row, digest in stored:
        previous = bytes.fromhex(check.heads.get(row[0], GENESIS.hex()))
        if link(previous, row) != digest:
            check.first_bad = position, row
            break
        check.events += 1
        check.heads[row[0]] = digest.hex()
        check.missing_heads.discard(digest.hex())
    return check
