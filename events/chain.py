"""The hash chain: how an event's hash is made, and how a run of entries is checked. Nothing here touches storage.

Each cluster has a chain of its own, in which an event's hash covers the event and the hash before it. This shows an
edit. It shows a cut tail or a wholesale rewrite only against a head that was kept elsewhere. Removing events leaves
holes, and a later checkpoint must vouch for exactly those.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import Any, NamedTuple, Self

import msgspec

from .errors import QueuewhyError
from .event import StoredEvent
from .facts.base import FACT_TYPES
from .facts.recording import Checkpoint

GENESIS = bytes(32)  # what the first event of a chain follows


def link(previous: bytes, event: tuple[Any, ...]) -> bytes:
    """The hash of a stored event that follows the hash `previous`."""
    return sha256(previous + msgspec.json.encode(event)).digest()


class Entry(NamedTuple):
    """An event with its place in the chain. Stores, exports and archives exchange these."""

    event: StoredEvent
    previous: bytes
    hash: bytes

    @property
    def cluster(self) -> str:
        return self.event.cluster

    @property
    def key(self) -> tuple[str, str, int, int]:
        """The columns that no two events of a log have in common."""
        event = self.event
        return event.cluster, event.uid, event.resource_version, event.ordinal

    @property
    def is_intact(self) -> bool:
        return link(self.previous, self.event) == self.hash

    @property
    def checkpoint(self) -> Checkpoint | None:
        fact_type = FACT_TYPES.get(self.event.type)
        if fact_type is None or not issubclass(fact_type, Checkpoint):
            return None  # No other fact is decoded, which keeps verifying fast.
        fact = self.event.fact
        assert isinstance(fact, Checkpoint)
        return fact


class Chain:
    """Follows one cluster's entries, and sums up the holes between them."""

    def __init__(self) -> None:
        self.head = GENESIS
        self._holes = GENESIS

    @property
    def holes(self) -> str:
        """A digest of the hashes on both sides of every hole so far. A checkpoint vouches for them by repeating it."""
        return self._holes.hex()

    def skip_to(self, previous: bytes) -> bool:
        """Moves the head to the hash that the next entry follows. Returns whether a hole lay between the two."""
        if previous == self.head:
            return False
        self._holes = sha256(self._holes + self.head + previous).digest()
        self.head = previous
        return True

    def follow(self, entry: Entry) -> bool:
        """Moves the head to an entry. Returns whether a hole lay before it."""
        follows_hole = self.skip_to(entry.previous)
        self.head = entry.hash
        return follows_hole


class BadEvent(NamedTuple):
    """An event that was changed, or that follows a hole for which no checkpoint vouches."""

    position: int
    event: StoredEvent


class ChainCheck:
    """Verifies entries in the order of their chains, and holds what it found."""

    def __init__(self, saved_heads: Collection[str] = ()) -> None:
        self.events = 0
        self.chains: defaultdict[str, Chain] = defaultdict(Chain)
        self.checkpoints: list[Checkpoint] = []
        self.missing_heads = {head.lower() for head in saved_heads}
        self.removed_heads: set[str] = set()  # saved heads whose events are gone, and which a checkpoint lists
        self.cut_short: list[str] = []  # the clusters that their store knows to have had more events
        self._changed: BadEvent | None = None
        self._unvouched: dict[str, BadEvent] = {}  # in each cluster, the event after the first such hole

    def over(self, entries: Iterable[tuple[int, Entry]]) -> Self:
        """Checks entries, each given with its position, and stops at the first that was changed."""
        for position, entry in entries:
            self.add(position, entry)
            if self._changed:
                break
        return self

    def add(self, position: int, entry: Entry) -> None:
        if not entry.is_intact:
            self._changed = self._changed or BadEvent(position, entry.event)
            return
        self.events += 1
        follows_hole = self.chains[entry.cluster].follow(entry)
        if follows_hole:
            self._unvouched.setdefault(entry.cluster, BadEvent(position, entry.event))
        if checkpoint := entry.checkpoint:
            self._add_checkpoint(entry.cluster, checkpoint)
        elif entry.cluster in self._unvouched and entry.event.type not in FACT_TYPES:
            # It may be a later release's checkpoint, and then the hole before it is no sign of tampering.
            raise QueuewhyError(f"The log holds {entry.event.type}, which needs a newer queuewhy.")
        if self.missing_heads:
            self.missing_heads.discard(entry.hash.hex())

    @property
    def heads(self) -> dict[str, str]:
        return {cluster: chain.head.hex() for cluster, chain in self.chains.items()}

    @property
    def first_bad(self) -> BadEvent | None:
        return self._changed or min(self._unvouched.values(), default=None)

    @property
    def ok(self) -> bool:
        return self.first_bad is None and not self.missing_heads and not self.cut_short

    def _add_checkpoint(self, cluster: str, checkpoint: Checkpoint) -> None:
        self.checkpoints.append(checkpoint)
        # An older checkpoint may disagree, since later removals make holes before it. Then a later one must agree.
        if checkpoint.holes == self.chains[cluster].holes:
            self._unvouched.pop(cluster, None)
        self.removed_heads |= self.missing_heads.intersection(checkpoint.hashes)
        self.missing_heads -= self.removed_heads
