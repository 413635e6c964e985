"""Brings the read models up to the end of the log."""

from sqlite_utils import Database

from ..events.log import EventLog
from .schedulers import projection_type
from .schema import create_afresh, projected_position


def catch_up(db: Database) -> None:
    """This joins the caller's transaction, so rows and position are committed together."""
    log, position = EventLog(db), projected_position(db)
    if position is None:
        create_afresh(db)
    for stream in log.streams(after=position or 0):
        projection_type(stream.scheduler)(db, stream).run(position or 0)
    db.conn.execute("UPDATE model_progress SET position = ?1 WHERE position != ?1", [log.position()])


def rebuild(db: Database) -> None:
    create_afresh(db)
    catch_up(db)
