"""Tells by the heartbeats in its database whether the clusters that a service answers for are being recorded."""

import time
from collections.abc import Collection

from sqlite_utils import Database

from ..events.heartbeat import Heartbeat, heartbeats
from ..events.times import format_time


def stale(db: Database, clusters: Collection[str] | None) -> dict[str, str]:
    """What is wrong with each of these clusters, or with None of all, as `/readyz` words it."""
    now = time.time()
    return {
        f"the recording of {cluster}": _problem(heartbeat, now)
        for cluster, heartbeat in heartbeats(db).items()
        if (clusters is None or cluster in clusters) and not heartbeat.is_fresh(now)
    }


def _problem(heartbeat: Heartbeat, now: float) -> str:
    if not heartbeat.time:
        return "No recorder has been watching all that it needs yet."
    if heartbeat.time > now:
        return f"The last heartbeat is dated {format_time(heartbeat.time)}. This clock or the recorder's is wrong."
    return f"It stops at {format_time(heartbeat.time)}, the recorder's last heartbeat."
