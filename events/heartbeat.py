"""Until when a service is known to have recorded all of a cluster.

A quiet cluster and a stopped recorder both add no events, so the recorder says every few seconds that it still records.
That is no event. It is kept with the watches' positions, so it commits and replicates with the events before it.
"""

from typing import NamedTuple

from sqlite_utils import Database

BEAT_SECONDS = 2
STALE_SECONDS = 10
_KIND = "heartbeat"


class Heartbeat(NamedTuple):
    time: int  # by the recorder's clock

    def is_fresh(self, now: float) -> bool:
        """One from the future would stay fresh long after its recorder had stopped."""
        return abs(now - self.time) <= STALE_SECONDS


def heartbeats(db: Database) -> dict[str, Heartbeat]:
    """By cluster. One that was only ever ingested has none."""
    rows = db.conn.execute("SELECT cluster, time FROM watch_positions WHERE kind = ?", [_KIND])
    return {cluster: Heartbeat(time) for cluster, time in rows}


def save_heartbeat(db: Database, cluster: str, time: int) -> None:
    """Unlike a position it may go back, as when a clock is corrected."""
    db.conn.execute("INSERT OR REPLACE INTO watch_positions VALUES (?, ?, 0, ?)", [cluster, _KIND, time])
