"""The rows of the read models. Each field is a column, and `schema` makes the tables from them."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import json

from ..events.facts.values import Identity, Owner
from ..rules.disruptions.records import EndingKind
from ..rules.terms import Use
from .moment import FOREVER

# "held" is out of line: deactivated, or backing off. "unknown" is a stretch that only a snapshot covers.
Phase = Literal["waiting", "held", "reserved", "running", "draining", "unknown", "finished", "deleted"]
Outcome = Literal["draining", "released", "erased"]
# An elastic job has a slice for each size. Concurrent admission makes a parent, and a variant for each flavor.
Role = Literal["slice", "parent", "variant"]
# What another cluster did to a job. "lost-on-worker" is all that is known if it went missing there, whatever the cause.
RemoteStop = Literal["evicted-on-worker", "lost-on-worker", "preempted-on-manager"]


class WorkloadRow(NamedTuple):
    uid: str
    namespace: str
    name: str
    created: int | None = None
    job_kind: str | None = None
    job: str | None = None
    job_uid: str | None = None
    local_queue: str | None = None
    queue: str | None = None  # of its latest reservation
    priority: int | None = None
    phase: Phase = "unknown"
    since: int | None = None
    unseen_evictions: int = 0
    reconstructed: bool = False  # Some of its history is known only from a later state.
    # These two tell to which of the namespaces of that name it belongs.
    known_since: int = 0  # its creation, or else the first Event about it
    deleted_version: int = FOREVER
    role: Role | None = None
    pods: str | None = None  # a JSON list of the names of all that have been in its pod group
    ending: EndingKind | None = None  # that of its job, where the scheduler says
    ended_at: int | None = None
    labels: str | None = None  # a JSON object of those that were recorded

    @classmethod
    def of(cls, uid: str, identity: Identity) -> "WorkloadRow":
        """With nothing filled in but who it is."""
        row = cls(uid, identity.namespace, identity.name, identity.created, known_since=identity.created)
        return row._replace(labels=pack_labels(identity)).owned_by(identity.owner)

    @property
    def owner(self) -> Owner | None:
        return Owner(self.job_kind or "", self.job, self.job_uid or "") if self.job else None

    @property
    def has_ended(self) -> bool:
        return self.phase in ("finished", "deleted")

    def owned_by(self, owner: Owner | None) -> "WorkloadRow":
        """None leaves its job as it is."""
        return self._replace(job_kind=owner.kind, job=owner.name, job_uid=owner.uid) if owner else self


class SpanRow(NamedTuple):
    """A stretch in which nothing about a workload's standing changed. The ends are left out."""

    uid: str
    number: int
    from_version: int
    to_version: int
    from_time: int
    to_time: int
    phase: Phase
    namespace: str
    local_queue: str
    created: int
    priority: int
    boost: int
    run: int  # how many reservations it has had
    queue: str | None
    reserved_at: int | None
    held: str | None  # packed, and None unless it counts against quota
    asked: str | None  # what it asks for, as JSON in its scheduler's terms
    placed: str | None = None  # where on the nodes it holds room, likewise
    time_limit: int | None = None  # the most seconds that it may run, over all its runs


class EvictionRow(NamedTuple):
    id: str
    uid: str
    version: int
    time: int
    reason: str
    cause: str = ""
    message: str = ""
    outcome: Outcome = "released"
    reconstructed: bool = False
    time_is_bound: bool = False  # It happened then or earlier.
    is_only_announced: bool = False  # Nothing but a Kubernetes Event shows it, and its tenant can write those.
    queue: str | None = None
    priority: int | None = None
    held: str | None = None
    ran_seconds: int | None = None
    lost_seconds: int | None = None
    was_admitted: bool | None = None
    released_at: int | None = None
    reserved_again_at: int | None = None
    reserved_again_version: int | None = None
    preemption_reason: str | None = None
    wording: str | None = None
    preemptor_uid: str | None = None
    # What the scheduler's messages and Events said about the preemptor. Its own history may say more.
    said_queue: str | None = None
    said_namespace: str | None = None
    said_name: str | None = None
    said_priority: int | None = None
    checks: str | None = None  # a JSON object: the admission checks that caused it, and what each said
    # Where the job runs on another cluster than the one that queues it.
    remote: RemoteStop | None = None
    worker: str | None = None
    # Where a scheduler evicts single pods.
    pod_uid: str | None = None
    pod_name: str | None = None
    node: str | None = None

    @property
    def said_by_checks(self) -> dict[str, str]:
        return json.decode(self.checks or "{}")

    @property
    def as_decided(self) -> "EvictionRow":
        """Without what came of it."""
        return self._replace(outcome="draining", released_at=None, reserved_again_at=None, reserved_again_version=None)


class VerdictRow(NamedTuple):
    """What depends on more than the victim's own history."""

    id: str
    cohort: str | None = None
    preemptor_queue: str | None = None
    preemptor_priority: int | None = None
    verdict: str | None = None
    derived_reason: str | None = None
    obstacle: str | None = None
    candidates: str | None = None  # a JSON list of the workloads that it may have been for


class SettingRow(NamedTuple):
    uid: str
    version: int
    ordinal: int
    time: int
    backdated: bool  # A list showed it, and it is known to have held since `time`.
    type: str
    type_version: int
    data: str


class GapRow(NamedTuple):
    uid: str
    kind: str
    from_version: int
    to_version: int
    from_time: int
    to_time: int


class AnnouncementRow(NamedTuple):
    victim_uid: str
    uid: str  # of the Kubernetes Event


class UnlistedRow(NamedTuple):
    """A workload that the list of this resourceVersion left out."""

    uid: str
    version: int


class WorkloadRows(NamedTuple):
    """All that one workload's own events give."""

    workload: WorkloadRow
    spans: list[SpanRow]
    evictions: list[EvictionRow]


def eviction_id(uid: str, time: int, earlier: Iterable[EvictionRow]) -> str:
    """It depends on the victim's history alone, so that it tells a tenant nothing of others."""
    return id_of_repeat(uid, time, sum(row.time == time for row in earlier))


def id_of_repeat(uid: str, time: int, repeats: int) -> str:
    """`repeats` counts the victim's earlier evictions of that second."""
    return sha256(f"{uid}/{time}/{repeats}".encode()).hexdigest()[:12]


def pack_labels(identity: Identity) -> str | None:
    return json.encode(dict(identity.labels)).decode() if identity.labels else None


def pack(use: Use) -> str:
    """As the JSON of a `held` column: a flavor, a resource and an amount for each."""
    return json.encode([(*key, amount) for key, amount in sorted(use.items())]).decode()


@lru_cache(maxsize=8192)
def unpack(held: str) -> Use:
    """The result is shared, so it must not be changed."""
    return {(flavor, name): amount for flavor, name, amount in json.decode(held)}


def level(length: int) -> int:
    """Spans are indexed by size: one of level n starts less than 8**n before any point within it."""
    return (length.bit_length() + 2) // 3
