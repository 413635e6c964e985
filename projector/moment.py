"""The point in a history that a question is about."""

from typing import Literal, NamedTuple, Self

FOREVER = 2**60  # as a time and as a resourceVersion: the end of what has not ended

Axis = Literal["version", "time"]


class Moment(NamedTuple):
    """A resourceVersion is exact. A time has whole seconds, but is all that a dump or a person can give."""

    version: int | None
    time: int

    @classmethod
    def after(cls, version: int, time: int = 0) -> Self:
        """Just after one write. With its `time`, what a later list shows to have held by then counts too."""
        return cls(version, time)

    @classmethod
    def at(cls, time: int) -> Self:
        """The end of that second."""
        return cls(None, time)

    @property
    def axis(self) -> Axis:
        return "time" if self.version is None else "version"

    @property
    def point(self) -> int:
        """Where it lies on its axis."""
        return self.time if self.version is None else self.version


LATEST = Moment.after(FOREVER - 1)  # the end of the recording
