"""Which schedulers were recorded in which clusters, and over what time."""

import json
from typing import NamedTuple

from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.base import Deleted, type_names
from ...events.facts.cluster import ClusterObject
from ...events.facts.configuration import SchedulerConfigured
from ..tables import StreamTables


class Coverage(NamedTuple):
    first_time: int | None
    last_time: int | None
    pruned_before: int


def recorded_streams(db: Database) -> list[Stream]:
    """Those with a workload or a queue. The one that was recorded last comes last."""
    query = """
        SELECT cluster, scheduler FROM model_streams s
        WHERE EXISTS (SELECT 1 FROM model_workloads WHERE stream = s.stream)
            OR EXISTS (SELECT 1 FROM model_settings
                       WHERE stream = s.stream AND type NOT IN (SELECT value FROM json_each(?)))
            OR pruned_before
        ORDER BY last_time, cluster, scheduler"""
    showing_no_use = type_names(ClusterObject, SchedulerConfigured, Deleted)
    return list(map(Stream._make, db.conn.execute(query, [json.dumps(showing_no_use)])))


def streams_of(db: Database, cluster: str) -> list[Stream]:
    """With that of the cluster's own objects."""
    query = "SELECT cluster, scheduler FROM model_streams WHERE cluster = ?"
    return list(map(Stream._make, db.conn.execute(query, [cluster])))


def streams_to_sum(db: Database) -> list[Stream]:
    """Those whose evictions or disruptions have changed since their sums were updated."""
    query = "SELECT cluster, scheduler FROM model_streams WHERE stream IN (SELECT stream FROM model_unsummed)"
    return list(map(Stream._make, db.conn.execute(query)))


def coverage_of(tables: StreamTables) -> Coverage:
    rows = tables.query("SELECT first_time, last_time, pruned_before FROM model_streams WHERE stream = :stream")
    return Coverage._make(rows[0]) if rows else Coverage(None, None, 0)
