"""What keeps the service from being ready, by the part that reports it."""

import logging
from threading import Thread

STARTING = "It is starting."
_log = logging.getLogger("queuewhy")


class Health:
    def __init__(self) -> None:
        self._problems: dict[str, str] = {}
        self._threads: list[Thread] = []

    def report(self, part: str, problem: str | None) -> None:
        if problem is None:
            if self._problems.pop(part, STARTING) != STARTING:
                _log.info("%s: working again", part)
        elif problem != self._problems.get(part):
            self._problems[part] = problem
            if problem != STARTING:
                _log.warning("%s: %s", part, problem)

    def started(self, thread: Thread) -> Thread:
        thread.start()
        self._threads.append(thread)
        return thread

    @property
    def dead(self) -> dict[str, str]:
        """Only a restart mends these."""
        return {thread.name: "It has stopped." for thread in self._threads if not thread.is_alive()}

    @property
    def problems(self) -> dict[str, str]:
        return self._problems.copy() | self.dead
