"""Brings the read models up to the end of the log."""

from sqlite_utils import Database

from ..events.errors import QueuewhyError
from ..events.log import EventLog
from .schedulers import PROJECTIONS
from .schema import create_afresh, projected_position


def catch_up(db: Database) -> None:
    """This joins the caller's transaction, so rows and position are committed together."""
    log, position = EventLog(db), projected_position(db)
    if position is None:
        create_afresh(db)
    for stream in log.streams(after=position or 0):
        if stream.scheduler not in PROJECTIONS:
            raise QueuewhyError(f"The log holds the history of {stream.scheduler}, which needs a newer queuewhy.")
        PROJECTIONS[stream.scheduler](db, stream).run(position or 0)
    db.conn.execute("UPDATE model_progress SET position = ?", [log.position()])


def rebuild(db: Database) -> None:
    create_afresh(db)
    catch_up(db)
