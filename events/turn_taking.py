"""How whoever records a file shares the log with other writers."""

from typing import Protocol


class TurnTaking(Protocol):
    """The log is written only between `take` and `release`. Each does nothing if that is so already."""

    @property
    def should_end(self) -> bool:
        """Whether the present turn should be a short one."""
        ...

    def take(self) -> None: ...

    def release(self) -> None:
        """Commits, and lets another process write."""

    def idle(self) -> None:
        """It is called now and then while a pipe is silent."""

    def step(self) -> None:
        """It is called often within a turn, when all events so far have been appended and could be projected."""
