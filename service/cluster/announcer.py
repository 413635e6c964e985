"""Posts the tenant's explanation of each preemption as an Event on the job, for `kubectl describe`."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from threading import Event

from ...events.database import open_for_reading
from ...events.errors import QueuewhyError
from ...events.times import format_time
from ...explain.announcements import Announcement, announcements, first_worth_announcing
from ...projector.history import History
from .client import Client, ClusterError

_PAUSE_SECONDS = 2
_RETRY_SECONDS = 15
_log = logging.getLogger("queuewhy")


class Announcer:
    def __init__(self, client: Client, db: Path, cluster: str) -> None:
        self._client, self._db, self._cluster = client, db, cluster
        with closing(open_for_reading(db)) as database:
            self._done = first_worth_announcing(History(database, cluster), int(time.time())) - 1

    def run(self, stop: Event) -> None:
        """It stays a pause behind the log, since what explains a preemption may arrive just after it."""
        settled = self._done
        while not stop.wait(_PAUSE_SECONDS):
            try:
                with closing(open_for_reading(self._db)) as database:
                    database.conn.execute("BEGIN")
                    history = History(database, self._cluster)
                    due = announcements(history, self._done, settled)
                    settled = history.log.last_version(self._cluster) or 0
                for each in due:
                    self._post(each)
                    self._done = each.version
            except (QueuewhyError, sqlite3.Error) as error:
                _log.warning("An Event cannot be posted: %s", error)
                stop.wait(_RETRY_SECONDS)

    def _post(self, said: Announcement) -> None:
        subject, when = said.subject, format_time(said.time)
        event = {
            # With this name the API server refuses a second one, also after a restart.
            "metadata": {"name": f"queuewhy.{said.id}"},
            "involvedObject": subject,
            "reason": "PreemptionExplained",
            "message": said.sentence[:1000],
            "type": "Normal",
            "source": {"component": "queuewhy"},
            "firstTimestamp": when,
            "lastTimestamp": when,
            "count": 1,
        }
        try:
            self._client.post(f"/api/v1/namespaces/{subject['namespace']}/events", event)
        except ClusterError as error:
            is_gone = error.status == 404 or "being terminated" in str(error)
            if error.status not in (409, 422) and not is_gone:
                raise
