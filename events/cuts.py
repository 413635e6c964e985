"""Finds where a past moment lies in a cluster's events, and hides those that came after it."""

import json
from bisect import bisect_left
from itertools import takewhile

from sqlite_utils import Database

from .event import Stream
from .facts.base import Announcement, Deleted, type_names
from .facts.cluster import RemovalAudited
from .facts.configuration import Configured, SchedulerConfigured
from .facts.recording import Checkpoint
from .facts.totals import UseTotalled
from .log import EventLog

_EVENTS_PER_PROBE = 20  # One alone may state a time from before its write.
_EVENTS_LOOKED_BACK = 200
# Their resourceVersions do not say when they happened. Nor may they date the others, since a tenant can write an Event.
_DATED_APART = Announcement, RemovalAudited, SchedulerConfigured


def last_version_by(db: Database, streams: list[Stream], time: int) -> int | None:
    """The resourceVersion before the first write that is known to be later than a time. None if none is."""
    firsts = (_first_version_after(db, stream, time) for stream in streams)
    return min((first - 1 for first in firsts if first is not None), default=None)


def ends_undated(db: Database, stream: Stream, uid: str, version: int) -> bool:
    """Whether the events up to a version end with an edit of a setting, or an object's deletion, that has no time.

    That lies somewhere between the events around it, and so may be later than the moment of the cut.
    """
    query = """
        SELECT uid, type, time_source FROM events INDEXED BY events_in_source_order
        WHERE cluster = ? AND scheduler = ? AND resource_version <= ? AND NOT reconstructed
        ORDER BY resource_version DESC LIMIT ?"""
    latest = db.conn.execute(query, [*stream, version, _EVENTS_PER_PROBE]).fetchall()
    undated = [(subject, name) for subject, name, _ in takewhile(lambda event: event[-1] == "inferred", latest)]
    return (uid, Deleted.type) in undated or any(name in type_names(Configured) for _, name in undated)


def hide_later_events(db: Database, versions: dict[str, int], time: int) -> None:
    """Until its transaction is rolled back, this connection reads each cluster's events only up to a resourceVersion.

    It also gets the table `cuts`, with the `version` of each `cluster`.
    """
    db.conn.execute("CREATE TEMP TABLE cuts (cluster TEXT PRIMARY KEY, version INTEGER)")
    db.conn.executemany("INSERT INTO cuts VALUES (?, ?)", versions.items())
    dated_apart = ", ".join(f"'{name}'" for name in type_names(*_DATED_APART))
    # Only the first bound is for the index, and `likelihood` has the planner prefer a query's own where there is one.
    db.conn.execute(f"""
        CREATE TEMP VIEW events AS SELECT * FROM main.events e
        WHERE likelihood(resource_version <= {max(versions.values())}, 1.0)
            AND +resource_version <= (SELECT version FROM cuts WHERE cluster = e.cluster)
            AND (time <= {time} OR type NOT IN ({dated_apart}))""")


def _first_version_after(db: Database, stream: Stream, time: int) -> int | None:
    """Times rise with resourceVersions, but not strictly. A bisection comes close, and a short scan does the rest.

    A time that was inferred, or read from a list, can show that a write is later, but never that it is not.
    """
    query = """
        SELECT min(resource_version) FROM (
            SELECT resource_version, time FROM events INDEXED BY events_in_source_order
            WHERE cluster = ?1 AND scheduler = ?2 AND resource_version <= ?3
                AND (time > ?6 OR time_source != 'inferred' AND NOT reconstructed)
                AND type NOT IN (SELECT value FROM json_each(?4))
            ORDER BY resource_version DESC LIMIT ?5)
        WHERE time > ?6"""
    undated = json.dumps(type_names(*_DATED_APART, Checkpoint, UseTotalled))

    def first_later(up_to: int, events: int) -> int | None:
        return db.conn.execute(query, [*stream, up_to, undated, events, time]).fetchone()[0]

    versions = range(EventLog(db).last_version(stream) or 0)
    near = bisect_left(versions, True, key=lambda version: first_later(version, _EVENTS_PER_PROBE) is not None)
    return first_later(near, _EVENTS_LOOKED_BACK)
