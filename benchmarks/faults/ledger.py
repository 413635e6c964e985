"""Holds what was recorded against what the driver wrote. It shares no code with queuewhy."""

import json
from collections import defaultdict
from typing import NamedTuple

CLOCK_SECONDS = 1  # Recorded times are cut to whole seconds.


class Write(NamedTuple):
    """A change that the API server acknowledged, with the type of event that it has to become."""

    uid: str
    type: str
    versions: range  # Its resourceVersion is one of these. Only that of a deletion is not known exactly.
    began: float
    ended: float


class Stored(NamedTuple):
    """A row of the shared log. One that was pruned has the time of that."""

    uid: str
    version: int
    ordinal: int
    time: int
    reconstructed: bool
    type: str
    data: str
    pruned_at: float | None = None


class Findings(NamedTuple):
    seen: int  # writes that were recorded as they happened
    in_gaps: int  # the others, each within a recorded gap
    lost: list[Write]
    doubled: list[Stored]
    pruned_early: list[Stored]

    @property
    def ok(self):
        return not (self.lost or self.doubled or self.pruned_early)


def check(writes, stored, retention):
    """Each event must stand for a write of its own, and each write be seen as it happened or lie in a gap."""
    types, unmatched, ends = {write.type for write in writes}, defaultdict(list), {}
    for write in writes:
        unmatched[write.uid, write.type].append(write)
        if write.type in ("workload.finished", "object.deleted"):
            ends.setdefault(write.uid, write.began)
    events = [event for event in _standing(stored) if event.type in types]
    seen, unseen, doubled = 0, [], []
    # An event that a list showed stands for an earlier write, so those of the watches choose first.
    for event in sorted(events, key=lambda event: (event.reconstructed, event.version)):
        candidates = unmatched[event.uid, event.type]
        exact = [write for write in candidates if event.version in write.versions]
        earlier = [write for write in candidates if event.reconstructed and write.versions.start <= event.version]
        if not (exact or earlier):
            doubled.append(event)
            continue
        candidates.remove(write := (exact or earlier)[-1])
        if event.reconstructed and not exact:
            unseen.append(write)
        else:
            seen += 1
    unseen += [write for left in unmatched.values() for write in left]
    gaps = [(event, json.loads(event.data)) for event in stored if event.type == "recording.gap"]
    lost = [write for write in unseen if not any(_covers(event, gap, write) for event, gap in gaps)]
    pruned_early = [
        event
        for event in events
        if event.pruned_at and event.pruned_at + CLOCK_SECONDS < ends.get(event.uid, event.pruned_at) + retention
    ]
    return Findings(seen, len(unseen) - len(lost), lost, doubled, pruned_early)


def unnoticed_spoilings(writes, stored, retention):
    """Spoils a sound log in each way that the check is for, and names those that it then does not find."""
    gaps = [(event, json.loads(event.data)) for event in stored if event.type == "recording.gap"]
    write = next(
        write
        for write in writes
        if write.type == "workload.preempted" and not any(_covers(event, gap, write) for event, gap in gaps)
    )
    event = next(row for row in _standing(stored) if (row.uid, row.type) == write[:2] and row.version in write.versions)
    others = [row for row in stored if row != event]
    spoilings = {
        "an event is missing": ("lost", others),
        "the gaps are missing": ("lost", [row for row in stored if row.type != "recording.gap"]),
        "the gaps are dated wrong": (
            "lost",
            [row._replace(time=row.time + 3600) if row.type == "recording.gap" else row for row in stored],
        ),
        "an event is stored twice": ("doubled", [*stored, event._replace(ordinal=event.ordinal + 100)]),
        "a list repeats an event": (
            "doubled",
            [*stored, event._replace(version=event.version + 1, reconstructed=True)],
        ),
        "a running job is pruned": ("pruned_early", [*others, event._replace(pruned_at=write.ended)]),
    }
    return [name for name, (kind, log) in spoilings.items() if not getattr(check(writes, log, retention), kind)]


def _standing(stored):
    """Those that no later reading of the same write has superseded."""
    superseded = defaultdict(int)
    for event in stored:
        if event.type == "recording.superseded":
            superseded[event.uid, event.version] = max(superseded[event.uid, event.version], event.ordinal)
    return [event for event in stored if event.ordinal >= superseded[event.uid, event.version]]


def _covers(event, gap, write):
    """By kind, by resourceVersion and by the clock, since answers mention a gap by its times."""
    is_of_kind = gap.get("of_kind", "") in ("", "Workload") and write.uid in gap.get("uids", [write.uid])
    is_in_order = event.version < write.versions[-1] and write.versions.start <= gap["last_version"]
    is_in_time = event.time <= write.ended and write.began <= gap["until"] + CLOCK_SECONDS
    return is_of_kind and is_in_order and is_in_time
