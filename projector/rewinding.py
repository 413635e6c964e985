"""Shows the read models as they were at a past moment, without replaying the log.

Rows of what began later are hidden, and those of what was over by then stand. Only the objects that were in the middle
of their history are folded again, by the usual projections, from their events up to that moment.
"""

from collections.abc import Generator, Iterable
from contextlib import contextmanager

from sqlite_utils import Database

from ..events.cuts import hide_later_events, last_version_by
from ..events.event import Stream
from ..events.facts.cluster import CLUSTER_STREAM
from ..events.facts.configuration import SchedulerConfigured
from ..events.log import EventLog
from ..events.schedulers import SCHEDULERS, descriptor_of
from .cluster.projection import ClusterProjection
from .cluster.rows import OBJECTS, OCCUPANTS
from .disruptions.projection import DisruptionProjection
from .disruptions.rows import DISRUPTIONS
from .moment import FOREVER, Moment
from .overlay import overlay, without_index_hints
from .queries.streams import coverage_of, streams_of
from .schema import EVICTIONS, GAPS, SETTINGS, SPANS, UNLISTED, VERDICTS, WORKLOADS, all_tables
from .tables import StreamTables

_CUT = "(SELECT version FROM cuts JOIN model_streams USING (cluster) WHERE stream = t.stream)"
_HAS_EVENTS = """EXISTS (
    SELECT 1 FROM events WHERE cluster = (SELECT cluster FROM model_streams WHERE stream = t.stream) AND uid = t.uid)"""
_CHANGED_LATER = """EXISTS (
    SELECT 1 FROM main.events WHERE cluster = :cluster AND uid = t.uid AND resource_version > :version)"""
_UNSETTLED_OBJECTS = f"""
    SELECT uid FROM main.model_cluster_objects t
    WHERE stream = :stream AND from_version <= :version AND to_version > :version AND {_CHANGED_LATER}"""
_UNSETTLED_WORKLOADS = f"""
    SELECT uid FROM main.model_workloads t
    WHERE stream = :stream AND known_since <= :time AND deleted_version > :version
        AND (phase NOT IN ('finished', 'deleted') OR since > :time OR {_CHANGED_LATER})"""
# A Kubernetes Event can come after all that it is about is over.
_ANNOUNCED_LATER = """
    SELECT victim_uid FROM main.model_announcements t WHERE stream = :stream
        AND EXISTS (SELECT 1 FROM events WHERE cluster = :cluster AND uid = t.victim_uid)
        AND NOT EXISTS (SELECT 1 FROM events WHERE cluster = :cluster AND uid = t.uid)"""
# So can the Event or the audit entry that names the cause of a disruption.
_MENTIONED_LATER = """
    WITH later AS MATERIALIZED (
        SELECT name FROM main.model_cluster_mentions t
        WHERE NOT EXISTS (SELECT 1 FROM events WHERE cluster = :cluster AND uid = t.uid))
    SELECT uid FROM model_disruptions WHERE stream = :stream AND (pod_name IN later OR node IN later)"""


def cuts_at(db: Database, clusters: Iterable[str], time: int) -> dict[str, int]:
    """For each cluster of which something later was recorded, its resourceVersion at the end of that second."""
    cuts: dict[str, int] = {}
    for cluster in clusters:
        streams = streams_of(db, cluster)
        if (version := last_version_by(db, streams, time)) is not None:
            cuts[cluster] = version
        elif any((coverage_of(StreamTables(db, stream)).last_time or 0) > time for stream in streams):
            cuts[cluster] = _last_version(db, cluster)  # Only Kubernetes Events came later.
    return cuts


@contextmanager
def rewound(db: Database, cuts: dict[str, int], time: int) -> Generator[Database]:
    """Gives the database as it would be if each cluster's recording had ended at its cut. Nothing is written to it."""
    db.conn.execute("SAVEPOINT rewound")
    try:
        past = without_index_hints(db)
        if cuts:
            _hide_what_came_later(past, cuts, time)
        for cluster, version in cuts.items():
            _fold_again(past, cluster, Moment.after(version, time))
        yield past
    finally:
        db.conn.execute("ROLLBACK TO rewound")
        db.conn.execute("RELEASE rewound")


def _hide_what_came_later(db: Database, cuts: dict[str, int], time: int) -> None:
    db.conn.execute("CREATE TEMP TABLE model_streams AS SELECT * FROM main.model_streams")
    db.conn.execute("CREATE UNIQUE INDEX temp.model_streams_by_name ON model_streams (cluster, scheduler)")
    clusters = [cluster for (cluster,) in db.conn.execute("SELECT DISTINCT cluster FROM model_streams")]
    uncut = {cluster: _last_version(db, cluster) for cluster in clusters if cluster not in cuts}
    hide_later_events(db, uncut | cuts, time)
    first_configured = f"""type = '{SchedulerConfigured.type}' AND NOT EXISTS (
        SELECT 1 FROM main.model_settings WHERE stream = t.stream AND uid = t.uid AND version < t.version)"""
    shown: dict[str, str] = {
        WORKLOADS.name: f"known_since <= {time}",
        SPANS.name: f"from_version <= {_CUT}",
        EVICTIONS.name: f"version <= {_CUT}",
        VERDICTS.name: "1",  # They are read only with their evictions.
        DISRUPTIONS.name: f"time <= {time}",
        UNLISTED.name: f"version <= {_CUT}",
        # A later list may prove that a setting held by then. What we were first told of the scheduler always holds.
        SETTINGS.name: f"(version <= {_CUT} OR backdated) AND time <= {time} OR {first_configured}",
        GAPS.name: f"from_version <= {_CUT}",
        OBJECTS.name: f"from_version <= {_CUT}",
        OCCUPANTS.name: f"from_version <= {_CUT}",
    }
    changed = {GAPS.name: {"to_time": f"min(to_time, {time})", "to_version": f"min(to_version, {_CUT})"}}
    for table in all_tables():
        overlay(db, table, shown.get(table.name, _HAS_EVENTS), **changed.get(table.name, {}))


def _last_version(db: Database, cluster: str) -> int:
    return max((EventLog(db).last_version(stream) or 0 for stream in streams_of(db, cluster)), default=FOREVER)


def _fold_again(db: Database, cluster: str, cut: Moment) -> None:
    values = {"cluster": cluster, **cut._asdict()}
    of_cluster = ClusterProjection(db, Stream(cluster, CLUSTER_STREAM))
    cluster_tables = StreamTables(db, Stream(cluster, CLUSTER_STREAM))
    objects = cluster_tables.column(_UNSETTLED_OBJECTS, **values)
    of_cluster.rewind(objects, cut)
    for stream in (stream for stream in streams_of(db, cluster) if stream.scheduler in SCHEDULERS):
        tables = StreamTables(db, stream)
        workloads = tables.column(f"{_UNSETTLED_WORKLOADS} UNION {_ANNOUNCED_LATER}", **values)
        projection = descriptor_of(stream.scheduler).projection()(db, stream)
        projection.rewind(workloads, objects, cut)
        changed = {*projection.written, *tables.column(_MENTIONED_LATER, **values)}
        DisruptionProjection(db, stream).run(changed, of_cluster.written)
