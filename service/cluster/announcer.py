"""Posts the tenant's explanation of each preemption as an Event on the job, for `kubectl describe`."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from threading import Event

from ...events.database import open_for_reading
from ...events.errors import QueuewhyError
from ...events.event import Stream
from ...events.schedulers import SCHEDULERS
from ...events.times import format_time
from ...explain.notices import Notice, announced_until, notices
from ...explain.schedulers import explainer_type
from .client import Client, ClusterError
from .namespaces import Namespaces

_PAUSE_SECONDS = 2
_RETRY_SECONDS = 15
_log = logging.getLogger("queuewhy")


class Announcer:
    def __init__(self, client: Client, namespaces: Namespaces, db: Path, cluster: str) -> None:
        self._client, self._namespaces, self._db = client, namespaces, db
        with closing(open_for_reading(db)) as database:
            histories = (explainer_type(name)(database, Stream(cluster, name)).history for name in SCHEDULERS)
            self._done = {history.stream: announced_until(history, int(time.time())) for history in histories}
        self._settled = self._done.copy()

    def run(self, stop: Event) -> None:
        while not stop.wait(_PAUSE_SECONDS):
            try:
                for stream in self._done:
                    self._announce(stream)
            except (QueuewhyError, sqlite3.Error) as error:
                _log.warning("An Event cannot be posted: %s", error)
                stop.wait(_RETRY_SECONDS)

    def _announce(self, stream: Stream) -> None:
        """It stays a pause behind the log, since what explains a preemption may arrive just after it."""
        with closing(open_for_reading(self._db)) as database:
            database.conn.execute("BEGIN")
            explainer = explainer_type(stream.scheduler)(database, stream)
            due = notices(explainer, self._done[stream], self._settled[stream], self._namespaces.tenancy)
            latest = explainer.history.log.last_version(stream) or 0
        for notice in due:
            self._post(notice)
        self._done[stream], self._settled[stream] = self._settled[stream], latest

    def _post(self, notice: Notice) -> None:
        subject, when = notice.subject, format_time(notice.time)
        event = {
            # With this name the API server refuses a second one, also after a restart.
            "metadata": {"name": f"queuewhy.{notice.id}"},
            "involvedObject": subject,
            "reason": "PreemptionExplained",
            "message": notice.sentence[:1000],
            "type": "Normal",
            "source": {"component": "queuewhy"},
            "firstTimestamp": when,
            "lastTimestamp": when,
            "count": 1,
        }
        try:
            self._client.post(f"/api/v1/namespaces/{subject['namespace']}/events", event)
        except ClusterError as error:
            if error.status is None or error.status in (401, 429) or error.status >= 500:
                raise
            if error.status != 409:  # One namespace that refuses must not hold up the others.
                _log.warning("An Event was refused: %s", error)
