"""Keeps the objects whose deletion was not recorded, so that a list is not held against all that ever existed.

The table follows from the events. It may lag behind them, so whoever reads it also reads those after its position.
"""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .facts.base import Deleted, Fact

if TYPE_CHECKING:  # The reader's process has no other use for it.
    from sqlite_utils import Database

_LATER = "events e NOT INDEXED WHERE position > (SELECT position FROM undeleted_until)"
_OF_OBJECT = "events INDEXED BY events_by_key WHERE cluster = e.cluster AND uid = e.uid"


class Undeleted:
    def __init__(self, db: "Database") -> None:
        self._connection = db.conn

    def unchanged_since(self, cluster: str, first_fact: type[Fact], version: int) -> list[str]:
        query = f"""
            SELECT uid FROM (
                SELECT cluster, uid FROM undeleted WHERE cluster = :cluster AND type = :type
                UNION SELECT cluster, uid FROM {_LATER} AND cluster = :cluster AND type = :type
                    AND NOT EXISTS (SELECT 1 FROM {_OF_OBJECT} AND type = '{Deleted.type}')
                EXCEPT SELECT cluster, uid FROM {_LATER} AND type = '{Deleted.type}') e
            WHERE (SELECT max(resource_version) FROM {_OF_OBJECT}) <= :version ORDER BY uid"""
        values = {"cluster": cluster, "type": first_fact.type, "version": version}
        return [uid for (uid,) in self._connection.execute(query, values)]

    def catch_up(self, first_facts: Iterable[type[Fact]]) -> None:
        """Only the objects that begin with these facts can be asked for."""
        if not self._connection.execute(f"SELECT 1 FROM {_LATER} LIMIT 1").fetchall():
            return
        begun = f"""
            INSERT OR IGNORE INTO undeleted SELECT cluster, uid, type FROM {_LATER}
                AND type IN (SELECT value FROM json_each(?))
                AND NOT EXISTS (SELECT 1 FROM {_OF_OBJECT} AND events.type = '{Deleted.type}')"""
        self._connection.execute(begun, [json.dumps([fact.type for fact in first_facts])])
        deleted = f"SELECT cluster, uid FROM {_LATER} AND type = '{Deleted.type}'"
        self._connection.execute(f"DELETE FROM undeleted WHERE (cluster, uid) IN ({deleted})")
        self._connection.execute("UPDATE undeleted_until SET position = (SELECT max(position) FROM events)")

    def forget_pruned(self) -> None:
        self._connection.execute(f"DELETE FROM undeleted AS e WHERE NOT EXISTS (SELECT 1 FROM {_OF_OBJECT})")

    def forget_all(self) -> None:
        self._connection.execute("DELETE FROM undeleted")
        self._connection.execute("UPDATE undeleted_until SET position = 0")
