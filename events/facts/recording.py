"""The facts that are about the recording itself."""

from typing import Literal

from .base import Fact

GapKind = Literal["deletions-unseen", "unreadable-records", "workloads-unlisted", "not-watched"]


class Superseded(Fact, frozen=True):
    """Older history has arrived. Earlier events of this object and resourceVersion yield to those that follow."""

    type = "recording.superseded"


class Pruned(Fact, frozen=True):
    """A checkpoint. What had ended before a time was moved to an archive, whose head is named here."""

    type = "log.pruned"
    before: int
    removed: int
    archive: str
    holes: str  # a digest of all the places where the chain lacks events
    clusters: tuple[str, ...] = ()  # all that the archive holds


class RecordingGap(Fact, frozen=True):
    """Something that the recording could not show, from this event's time until `until`."""

    type = "recording.gap"
    kind: GapKind
    until: int
    last_version: int
    uids: tuple[str, ...] = ()  # Where it concerns only these objects.
