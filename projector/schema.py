"""The tables of the read models, and how far they have followed the log."""

from typing import Any, NamedTuple

from sqlite_utils import Database

from ..events.schedulers import SCHEDULERS
from ..events.undeleted import Undeleted
from . import rows
from .cluster.rows import MENTIONS, OBJECTS, OCCUPANTS
from .disruptions.rows import DISRUPTIONS
from .moment import FOREVER
from .sums import SUMMANDS, SUMS, UNSUMMED, trigger_statements
from .tables import Index, Table, column_types
from .totals import TOTALS
from .views import VIEWS

# Raise this whenever the same log would give other rows. The read models are then rebuilt.
MODEL_VERSION = 9

# An index serves only the queries that spell its expression just so.
END_OF_WORKLOAD = f"iif(phase IN ('finished', 'deleted'), since, {FOREVER})"

WORKLOADS = Table(
    "model_workloads",
    rows.WorkloadRow,
    key=("uid",),
    indexes=(
        Index("by_job", ("namespace", "job")),
        Index("by_name", ("namespace", "name")),
        Index("by_job_uid", ("namespace", "job_uid")),
        Index("by_queue", ("queue", "namespace")),
        Index("by_priority", ("priority", "namespace", "created")),
        Index("by_end", (END_OF_WORKLOAD,)),
        Index("incomplete", (), where="unseen_evictions OR reconstructed"),
    ),
)
SPANS = Table(
    "model_spans",
    rows.SpanRow,
    key=("uid", "number"),
    indexes=(
        Index("by_version", ("version_level", "from_version", "to_version")),
        Index("by_time", ("time_level", "from_time", "to_time")),
    ),
    extra_columns={"version_level": int, "time_level": int},
)
EVICTIONS = Table(
    "model_evictions",
    rows.EvictionRow,
    key=("uid", "id"),
    indexes=(
        Index("by_id", ("id", "uid")),  # Without `uid`, SQLite would rather scan the key than look that up.
        Index("by_version", ("version",)),
        Index("by_time", ("time", "version")),
        Index("by_preemptor", ("preemptor_uid", "version")),
    ),
)
VERDICTS = Table("model_verdicts", rows.VerdictRow, key=("id",), indexes=(Index("in_doubt", ("obstacle",)),))
ANNOUNCEMENTS = Table("model_announcements", rows.AnnouncementRow, key=("victim_uid", "uid"))
UNLISTED = Table("model_unlisted", rows.UnlistedRow, key=("uid", "version"))
SETTINGS = Table("model_settings", rows.SettingRow, key=("uid", "version", "ordinal"))
GAPS = Table("model_gaps", rows.GapRow, key=("uid",))

_SHARED_TABLES = WORKLOADS, SPANS, EVICTIONS, VERDICTS, ANNOUNCEMENTS, UNLISTED, SETTINGS, GAPS, DISRUPTIONS, TOTALS
_CLUSTER_TABLES = OBJECTS, OCCUPANTS, MENTIONS


class _ProgressRow(NamedTuple):
    model_version: int
    position: int
    schedulers: str  # those whose tables were made


class _StreamRow(NamedTuple):
    stream: int
    cluster: str
    scheduler: str
    first_time: int | None
    last_time: int | None
    pruned_before: int


def projected_position(db: Database) -> int | None:
    """None if the read models are missing, or were made by another release or for other schedulers."""
    if db.table("model_progress").columns_dict.keys() != set(_ProgressRow._fields):
        return None
    query = "SELECT position FROM model_progress WHERE model_version = ? AND schedulers = ?"
    row = db.conn.execute(query, [MODEL_VERSION, " ".join(SCHEDULERS)]).fetchone()
    return row[0] if row else None


def save_position(db: Database, position: int) -> None:
    db.conn.execute("UPDATE model_progress SET position = ?1 WHERE position != ?1", [position])


def all_tables() -> list[Table[Any]]:
    """Without the sums. Those follow the others by themselves, and no question about a past moment reads them."""
    of_schedulers: list[Table[Any]] = [table for descriptor in SCHEDULERS.values() for table in descriptor.tables()]
    return [*_SHARED_TABLES, *_CLUSTER_TABLES, *of_schedulers]


def create_afresh(db: Database) -> None:
    for name in db.table_names():
        if name.startswith("model_"):
            db.table(name).drop()
    Undeleted(db).forget_all()
    db.table("model_progress").create(column_types(_ProgressRow), pk="model_version", strict=True)
    streams = db.table("model_streams")
    streams.create(column_types(_StreamRow), pk="stream", defaults={"pruned_before": 0}, strict=True)
    streams.create_index(["cluster", "scheduler"], unique=True)
    for table in (*all_tables(), SUMS, SUMMANDS, UNSUMMED):
        table.create(db)
    for statement in trigger_statements():
        db.conn.execute(statement)
    for name, query in VIEWS.items():
        db.create_view(name, query, replace=True)
    db.conn.execute("INSERT INTO model_progress VALUES (?, ?, ?)", _ProgressRow(MODEL_VERSION, 0, " ".join(SCHEDULERS)))
