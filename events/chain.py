"""The hash chain over each cluster's stored events.

It shows an edit. It shows a cut tail or a wholesale rewrite only against a head that was kept elsewhere.
Pruning leaves holes, and a later checkpoint must vouch for exactly those.
"""

from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import NamedTuple, Self

import msgspec

from .event import StoredEvent, read_fact
from .facts.recording import Pruned

GENESIS = bytes(32)


class Entry(NamedTuple):
    """An event as it is stored and copied."""

    row: StoredEvent
    previous: bytes
    hash: bytes

    @property
    def cluster(self) -> str:
        return self.row[0]

    @property
    def key(self) -> tuple[str, str, int, int]:
        return self.row[0], *self.row[2:5]

    @property
    def checkpoint(self) -> Pruned | None:
        fact = read_fact(*self.row[8:]) if self.row[8] == Pruned.type else None
        return fact if isinstance(fact, Pruned) else None


def link(previous: bytes, row: StoredEvent) -> bytes:
    return sha256(previous + msgspec.json.encode(row)).digest()


class Chain:
    """Follows one cluster's entries."""

    def __init__(self) -> None:
        self.head = self.holes = GENESIS

    def reach(self, previous: bytes) -> bool:
        """Whether there is a hole between the head and an entry that follows `previous`."""
        if has_hole := previous != self.head:
            self.holes = sha256(self.holes + self.head + previous).digest()
        return has_hole


class ChainCheck:
    def __init__(self, saved_heads: Collection[str] = ()) -> None:
        self.events = 0
        self.missing_heads = {head.lower() for head in saved_heads}
        self.cut_short: list[str] = []  # the clusters that their store knows to have had more
        self.checkpoints: list[Pruned] = []
        self.chains: dict[str, Chain] = {}
        self._broken: tuple[int, StoredEvent] | None = None
        self._unvouched: dict[str, tuple[int, StoredEvent]] = {}

    def add(self, position: int, entry: Entry) -> bool:
        """False once the chain is broken."""
        if self._broken or link(entry.previous, entry.row) != entry.hash:
            self._broken = self._broken or (position, entry.row)
            return False
        chain = self.chains.get(entry.cluster) or self.chains.setdefault(entry.cluster, Chain())
        if chain.reach(entry.previous):
            self._unvouched.setdefault(entry.cluster, (position, entry.row))
        if checkpoint := entry.checkpoint:
            self.checkpoints.append(checkpoint)
            if checkpoint.holes == chain.holes.hex():
                self._unvouched.pop(entry.cluster, None)
        chain.head, self.events = entry.hash, self.events + 1
        if self.missing_heads:
            self.missing_heads.discard(entry.hash.hex())
        return True

    def over(self, entries: Iterable[tuple[int, Entry]]) -> Self:
        all(self.add(*each) for each in entries)
        return self

    @property
    def heads(self) -> dict[str, str]:
        return {cluster: chain.head.hex() for cluster, chain in self.chains.items()}

    @property
    def first_bad(self) -> tuple[int, StoredEvent] | None:
        """Its position and content."""
        return self._broken or min(self._unvouched.values(), default=None)

    @property
    def ok(self) -> bool:
        return self.first_bad is None and not (self.missing_heads or self.cut_short)
