"""Brings the read models in line with a pruning, with no rebuild.

The rows of what was removed are deleted. What lived on from the pruned time is projected again, because its verdicts,
its disruptions and its inferred times may have rested on what is gone.
"""

import json

from sqlite_utils import Database

from ..events.event import Stream
from ..events.facts.cluster import CLUSTER_STREAM
from ..events.log import EventLog
from ..events.removal import Removed
from ..events.schedulers import descriptor_of
from .cluster.projection import ClusterProjection
from .disruptions.projection import DisruptionProjection
from .projection import Projection
from .queries.streams import streams_of
from .schema import SETTINGS, all_tables
from .tables import StreamTables


def forget_pruned(db: Database, cluster: str, removed: Removed) -> None:
    streams = streams_of(db, cluster)
    projections: list[Projection] = [
        descriptor_of(stream.scheduler).projection()(db, stream)
        for stream in streams
        if stream.scheduler != CLUSTER_STREAM
    ]
    left_behind = {projection: projection.forget_removed(removed.uids) for projection in projections}
    for stream in streams:
        _delete_rows(StreamTables(db, stream), removed.uids)

    log = EventLog(db)
    pruned_before = max(map(log.pruned_before, streams), default=0)
    # The events just after the last that went were dated by it too.
    ends = {stream: max(removed.last_version, log.version_at(stream, pruned_before)) for stream in streams}
    redated = [
        uid for stream in streams for uid in log.with_inferred_times(stream, removed.first_version, ends[stream])
    ]
    if (own_stream := Stream(cluster, CLUSTER_STREAM)) in streams:
        ClusterProjection(db, own_stream).rewrite(redated)
    for projection, victims in left_behind.items():
        projection.refold_pruned_time(victims, {*removed.uids, *redated}, ends[projection.stream])
    for projection in projections:
        DisruptionProjection(db, projection.stream).run(projection.written, {})


def _delete_rows(tables: StreamTables, uids: list[str]) -> None:
    """A queue loses only its older reports, so its settings are left to its projection."""
    for table in all_tables():
        if "uid" in table.row_type._fields and table is not SETTINGS:
            condition = "stream = :stream AND uid IN (SELECT value FROM json_each(:uids))"
            tables.query(f"DELETE FROM {table.name} WHERE {condition}", uids=json.dumps(uids))
