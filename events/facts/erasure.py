"""What the log keeps of a namespace's erasure: enough to keep it out, and to know what the verdicts on others lack."""

from .recording import Checkpoint


class Erased(Checkpoint, frozen=True):
    """Each of the cluster's streams has one. The digest confirms a name that is guessed, and gives none away."""

    type = "log.erased"
    at: int
    salt: str
    name_digest: str
    made_until: int  # What was made later belongs to a new namespace of that name.
    active: tuple[int, int] | None = None  # from when until when its workloads waited or ran
    lives_on: bool = False  # Some had not ended.
    queues: tuple[str, ...] = ()  # in which they held quota
    evictions: tuple[str, ...] = ()  # the ids of those of others that they caused, or may have


class ErasureListed(Checkpoint, frozen=True):
    """A part of the lists that go with an erasure: the `hashes` of the removed events, and digests of the UIDs."""

    type = "log.erasure-listed"
    uid_digests: tuple[str, ...] = ()
