"""What keeps the service from being ready, and what it merely has to do without, by the part that reports it."""

import logging
from threading import Thread

STARTING = "It is starting."
_log = logging.getLogger("queuewhy")


class Health:
    def __init__(self) -> None:
        self._problems: dict[str, str] = {}
        self._optional: set[str] = set()
        self._threads: list[Thread] = []

    def report(self, part: str, problem: str | None) -> None:
        if problem is None:
            if self._problems.pop(part, STARTING) != STARTING:
                _log.info("%s: working again", part)
        elif problem != self._problems.get(part):
            self._problems[part] = problem
            if problem != STARTING:
                _log.warning("%s: %s%s", part, problem, " It goes on without." if part in self._optional else "")

    def set_optional(self, part: str, is_optional: bool = True) -> None:
        """The service is ready whatever an optional part reports."""
        (self._optional.add if is_optional else self._optional.discard)(part)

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
        reported = self._problems.copy()  # Other threads change it.
        return {part: problem for part, problem in reported.items() if part not in self._optional} | self.dead

    @property
    def lacks(self) -> dict[str, str]:
        return {part: problem for part, problem in self._problems.copy().items() if part in self._optional}
