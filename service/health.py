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
        self._sections: list[Health] = []
        self._is_closed = False

    def section(self) -> "Health":
        """For parts that end before the service does. What they report counts here until it is closed."""
        section = Health()
        self._sections = [*self._open_sections, section]
        return section

    def close(self) -> None:
        self._is_closed = True

    def report(self, part: str, problem: str | None) -> None:
        if self._is_closed:
            return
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
        threads = (thread for health in self._with_sections for thread in health._threads)
        return {thread.name: "It has stopped." for thread in threads if not thread.is_alive()}

    @property
    def problems(self) -> dict[str, str]:
        return self._reported(of_optional_parts=False) | self.dead

    @property
    def lacks(self) -> dict[str, str]:
        return self._reported(of_optional_parts=True)

    def _reported(self, of_optional_parts: bool) -> dict[str, str]:
        return {
            part: problem
            for health in self._with_sections
            for part, problem in health._problems.copy().items()  # Other threads change it.
            if (part in health._optional) == of_optional_parts
        }

    @property
    def _open_sections(self) -> list["Health"]:
        return [section for section in self._sections if not section._is_closed]

    @property
    def _with_sections(self) -> list["Health"]:
        return [self, *self._open_sections]
