"""Takes one namespace out of the log: its own events go, and those of others no longer name it."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from sqlite_utils import Database

from ..events.erasures import KnownTenant, erased_tenants, name_digest, uid_digest
from ..events.errors import NotFound
from ..events.event import Event, Stream, write_fact
from ..events.facts.base import FACT_TYPES, Announcement, Fact
from ..events.facts.cluster import CLUSTER_STREAM, NamespaceConfigured
from ..events.facts.erasure import Erased, ErasureListed
from ..events.facts.recording import Checkpoint
from ..events.log import EventLog
from ..events.purging import note_purge_due
from ..events.removal import PlannedCheckpoint, Removal
from .cluster.rows import OBJECTS
from .moment import FOREVER
from .pruning import last_time_of, take_streams
from .tables import StreamTables
from .writing import Writing

_LISTED_PER_EVENT = 50_000  # So many hashes, and as many UIDs, fit on a line of an export.
Item = TypeVar("Item")


class Erasure(NamedTuple):
    erased: int  # events
    anonymized: int  # events of others
    unfinished: int  # workloads that had not ended
    is_name_left: bool  # The cluster's own objects still have it, as a queue may that was named after the team.


def erase(writing: Writing, namespace: str, cluster: str | None = None) -> Erasure:
    """Erases every namespace that has had this name, in one cluster or in all."""
    db, log = writing.db, EventLog(writing.db)
    streams = take_streams(writing, cluster)
    clusters = list(dict.fromkeys(stream.cluster for stream in streams))
    removal, checkpoints, anonymized = Removal(db), list[PlannedCheckpoint](), 0
    unfinished = unfinished_workloads(db, namespace, cluster)
    with writing.changes(removal=removal):
        tenants = {name: _mark_own(log, removal, name, namespace) for name in clusters}
        for name, tenant in tenants.items():
            anonymized += _mark_mentions(log, removal, name, tenant)
        extents = removal.extents()
        if not extents and not any(erased_tenants(log, name).has_name(namespace) for name in clusters):
            raise NotFound(f"No namespace named {namespace!r} was recorded.")
        for name in extents:
            of_cluster = [stream for stream in streams if stream.cluster == name]
            checkpoints += _checkpoints(db, removal, of_cluster, tenants[name])
        removal.carry_out(checkpoints)
        note_purge_due(db)
    writing.purge()  # Also if nothing was left to erase: an earlier attempt may have been cut off before this.
    is_name_left = any(_names(event, namespace) for name in clusters for event in log.containing(name, namespace))
    return Erasure(sum(extent.events for extent in extents.values()) - anonymized, anonymized, unfinished, is_name_left)


def unfinished_workloads(db: Database, namespace: str, cluster: str | None = None) -> int:
    query = """
        SELECT count(*) FROM model_streams CROSS JOIN model_workloads USING (stream)
        WHERE cluster = coalesce(?, cluster) AND namespace = ? AND phase NOT IN ('finished', 'deleted') AND since"""
    return db.conn.execute(query, [cluster, namespace]).fetchone()[0]


def _names(event: Event, namespace: str) -> bool:
    """Whether the name stands in it as a word, or as a part of another name such as that of a queue."""
    _, _, data = write_fact(event.fact)
    return not isinstance(event.fact, Checkpoint) and bool(re.search(rf"\b{re.escape(namespace)}\b(?!\":)", data))


def _mark_own(log: EventLog, removal: Removal, cluster: str, namespace: str) -> KnownTenant:
    """Marks the namespace's objects. Its Events may show further UIDs, of objects that were never recorded."""
    own: set[str] = set()
    named: set[str] = set()
    for event in log.containing(cluster, namespace):
        if namespace in event.fact.tenants:
            own.add(event.uid)
        named.update(event.fact.uids_in(namespace))
    removal.mark_objects(cluster, own)
    # An Event can claim any UID for its namespace, also that of a stranger's workload.
    return KnownTenant(namespace, own | {uid for uid in named if uid and not log.knows(cluster, uid)})


def _mark_mentions(log: EventLog, removal: Removal, cluster: str, tenant: KnownTenant) -> int:
    """Marks the events of others that name the tenant, and returns how many of them are replaced."""
    may_name_others = [
        fact_type
        for fact_type in FACT_TYPES.values()
        if fact_type.without is not Fact.without or issubclass(fact_type, Announcement)
    ]
    replaced = 0
    for event in log.of_types(cluster, may_name_others):
        if event.uid in tenant.uids:
            continue
        if isinstance(event.fact, Announcement) and tenant.has_uid(event.fact.victim_uid):
            removal.mark_objects(cluster, [event.uid])
        elif (anonymous := event.fact.without(tenant)) != event.fact:
            removal.mark_replaced(replace(event, fact=anonymous))
            replaced += 1
    return replaced


def _checkpoints(
    db: Database, removal: Removal, streams: list[Stream], tenant: KnownTenant
) -> Iterator[PlannedCheckpoint]:
    """Each is dated to the end of its stream, so that the recording seems no longer or shorter than it was."""
    cluster = streams[0].cluster
    now, salt = int(time.time()), secrets.token_hex(16)
    times = {stream: last_time_of(db, stream) for stream in streams}
    made_until = _deleted_at(db, cluster, tenant.namespace) or max(now, *times.values())
    erased = Erased(now, salt, name_digest(salt, tenant.namespace), made_until)
    for stream in streams:
        yield PlannedCheckpoint(
            stream, times[stream], _with_activity(erased, StreamTables(db, stream), tenant.namespace)
        )
    hashes = _in_pages(stored.hash.hex() for stored in removal.hashes(cluster))
    for of_events, of_uids in zip_longest(hashes, _in_pages(iter(sorted(map(uid_digest, tenant.uids)))), fillvalue=()):
        yield PlannedCheckpoint(streams[0], times[streams[0]], ErasureListed(of_uids, hashes=of_events))


def _deleted_at(db: Database, cluster: str, namespace: str) -> int | None:
    """When the last namespace of this name was deleted, if that was recorded and nothing of that name came later."""
    tables = StreamTables(db, Stream(cluster, CLUSTER_STREAM))
    rows = tables.select(
        OBJECTS,
        "o",
        "AND kind = :kind AND namespace = '' AND name = :name",
        kind=NamespaceConfigured.kind,
        name=namespace,
    )
    deleted_at = max((row.to_time for row in rows), default=FOREVER)
    later = (event for event in EventLog(db).containing(cluster, namespace) if event.time > deleted_at)
    return None if deleted_at == FOREVER or any(namespace in event.fact.tenants for event in later) else deleted_at


def _with_activity(erased: Erased, tables: StreamTables, namespace: str) -> Erased:
    """Adds what the verdicts on others need: when and where their state is incomplete from now on."""
    own = "SELECT uid FROM model_workloads WHERE stream = :stream AND namespace = :namespace"
    activity = f"""
        SELECT min(from_time), max(to_time), json_group_array(DISTINCT queue) FILTER (WHERE queue NOT NULL)
        FROM model_spans
        WHERE stream = :stream AND uid IN ({own}) AND phase NOT IN ('finished', 'deleted')"""
    ((since, until, queues),) = tables.query(activity, namespace=namespace)
    suspected = f"""
        SELECT id FROM model_evictions CROSS JOIN model_verdicts USING (stream, id)
        WHERE stream = :stream AND uid NOT IN ({own})
            AND (preemptor_uid IN ({own}) OR EXISTS (SELECT 1 FROM json_each(candidates) WHERE value IN ({own})))
        ORDER BY id"""
    return replace(
        erased,
        active=None if since is None else (since, min(until, erased.made_until)),
        lives_on=until == FOREVER,
        queues=tuple(sorted(json.loads(queues))),
        evictions=tuple(tables.column(suspected, namespace=namespace)),
    )


def _in_pages(items: Iterator[Item]) -> Iterator[tuple[Item, ...]]:
    while page := tuple(islice(items, _LISTED_PER_EVENT)):
        yield page
