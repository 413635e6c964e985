"""The facts that are about the recording itself."""

from typing import Literal

from .base import Fact

# "cut-short" marks where a damaged file ends. It becomes a gap of another kind if the history goes on from elsewhere.
GapKind = Literal[
    "deletions-unseen", "unreadable-records", "workloads-unlisted", "not-watched", "events-lost", "cut-short"
]


class Superseded(Fact, frozen=True):
    """Older history has arrived. Earlier events of this object and resourceVersion yield to those that follow."""

    type = "recording.superseded"


class Checkpoint(Fact, frozen=True, kw_only=True):
    """Events were taken out of the log on purpose. Each reason for doing so is a type that extends this one.

    Without a checkpoint, a hole in the hash chain counts as tampering. `Removal` appends one, and fills in `holes`.
    """

    holes: str = ""  # a digest of all the places where the cluster's chain lacks events
    clusters: tuple[str, ...] = ()  # all that lost events at the same time
    # Where no archive keeps the removed events, their hashes, so that a head that was written down is still found.
    # 100,000 of them fit on a line of an export. More are spread over several checkpoints.
    hashes: tuple[str, ...] = ()


class Pruned(Checkpoint, frozen=True):
    """What had ended before a time was moved to an archive."""

    type = "log.pruned"
    before: int
    removed: int  # how many events
    archive: str  # the head of this cluster's chain in the archive


class RecordingGap(Fact, frozen=True):
    """Something that the recording could not show, from this event's time until `until`."""

    type = "recording.gap"
    kind: GapKind
    until: int
    last_version: int
    uids: tuple[str, ...] = ()  # Where it concerns only these objects.
    of_kind: str = ""  # Where it concerns only one kind of object, such as Pod.
    last_write: int | None = None  # Where a list of all those ended it: the highest resourceVersion among them.


class GapFilled(Fact, frozen=True):
    """A watch or an audit log has shown every write in a part of a gap. It has the UID of that gap."""

    type = "recording.gap-filled"
    first_version: int
    since: int
    last_version: int
    until: int
