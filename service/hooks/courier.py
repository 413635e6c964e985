"""Sends one hook's messages on a thread of their own, so that a dead hook holds up nothing else."""

import logging
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

from ...events.errors import QueuewhyError
from ...explain.topics import Topic
from . import metrics
from .config import Hook
from .ledger import Ledger
from .messages import Message
from .posting import Undelivered, post

_FIRST_BACKOFF_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 3600
_log = logging.getLogger("queuewhy")


class Courier:
    """It keeps no message that failed. The topic stays untold, and is worded afresh for the next try."""

    def __init__(self, hook: Hook) -> None:
        self.hook: Hook = hook
        self._thread: Thread | None = None
        self._backoff, self._rests_until = 0, 0
        self._problems: dict[str, str] = {}
        self._is_dismissed = False
        metrics.add_series(hook.name)

    def is_free(self, now: int) -> bool:
        return not (self._thread and self._thread.is_alive()) and now >= self._rests_until

    def wait(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    def readdress(self, hook: Hook) -> None:
        """A new address may be the cure, so it is tried at once."""
        if hook != self.hook:
            self.hook, self._backoff, self._rests_until = hook, 0, 0

    def send(self, messages: Sequence[tuple[Topic, Message]], ledger: Ledger, now: int) -> None:
        self._thread = Thread(target=self._send, args=[messages, ledger, now], name="webhook", daemon=True)
        self._thread.start()

    def back_off(self, now: int, at_least: int = 0) -> None:
        self._backoff = min(2 * self._backoff or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
        self._rests_until = now + max(self._backoff, min(at_least, _LONGEST_RETRY_AFTER_SECONDS))

    def report(self, step: str, problem: str | None) -> None:
        """It is failing until each step that went wrong has gone well again. Only a change is logged."""
        if self._is_dismissed or problem == self._problems.get(step):
            return
        if problem:
            self._problems[step] = problem
            _log.warning("The hook %s: %s", self.hook.name, problem)
        else:
            del self._problems[step]
            if not self._problems:
                _log.info("The hook %s is working again.", self.hook.name)
        metrics.FAILING.labels(self.hook.name).set(bool(self._problems))

    def dismiss(self) -> None:
        """A request that is under way is finished, and noted."""
        self._is_dismissed = True
        metrics.remove_series(self.hook.name)

    def _send(self, messages: Sequence[tuple[Topic, Message]], ledger: Ledger, now: int) -> None:
        start = time.monotonic()
        for topic, message in messages:
            if self._is_dismissed:
                return
            try:
                post(self.hook, message)
            except Undelivered as error:
                if not error.is_final:
                    self.back_off(now + round(time.monotonic() - start), error.retry_after)
                    return self._count("failed", f"{error} It will be tried again.")
                self._count("refused", f"{error} The message {message.id} is dropped.")
            else:
                self._backoff = 0
                self._count("delivered", None)
            ledger.note_told(topic)
            with suppress(QueuewhyError, sqlite3.Error, OSError):  # The next look saves it, or says why it cannot.
                ledger.save()

    def _count(self, outcome: metrics.Outcome, problem: str | None) -> None:
        if not self._is_dismissed:
            metrics.ATTEMPTS.labels(self.hook.name, outcome).inc()
        self.report("sending", problem)
