"""Starts what the recorder sends without being asked: Events on jobs, and webhooks."""

import time
from contextlib import closing
from pathlib import Path
from threading import Thread

from .cluster.announcer import Announcer
from .cluster.client import Client
from .cluster.namespaces import Namespaces
from .hooks.dispatcher import Dispatcher, HookFile
from .looking import keep_looking
from .term import Term


class Telling:
    def __init__(self, db: Path, log: str | None, cluster: str, posts_events: bool, webhooks: str | None) -> None:
        """A bad file of `webhooks` is refused here, also in a standby."""
        self._db, self._log, self._cluster, self._posts_events = db, log, cluster, posts_events
        self._file = HookFile(Path(webhooks)) if webhooks else None
        self._dispatching: Thread | None = None

    def start(self, term: Term, client: Client, namespaces: Namespaces) -> None:
        """It ends with the term."""
        if self._posts_events:
            look = Announcer(client, namespaces, self._db, self._cluster).look
            term.health.started(Thread(target=keep_looking, args=[term, "Events", look], name="events", daemon=True))
        if self._file:
            arguments = self._file, term, namespaces, self._dispatching, int(time.time())
            thread = Thread(target=self._dispatch, args=arguments, name="webhooks", daemon=True)
            self._dispatching = term.health.started(thread)

    def _dispatch(self, file: HookFile, term: Term, namespaces: Namespaces, former: Thread | None, now: int) -> None:
        if former:  # It has yet to note what it was sending, and to take its metrics away.
            former.join()
        with closing(Dispatcher(file, self._db, self._log, self._cluster, namespaces.tenancy, now)) as dispatcher:
            keep_looking(term, "Webhooks", dispatcher.look)
