"""What an administrator configures under any scheduler: named objects, and the scheduler itself."""

from typing import ClassVar

from .base import Fact
from .values import Amounts


class Options:
    """The parts of a scheduler's configuration that change its decisions. Each has a `Value` tagged with its name."""

    __slots__ = ()


class Configured(Fact, frozen=True):
    """The whole of what we keep of a named object's spec."""

    is_queue: ClassVar[bool] = False
    name: str

    @property
    def identity(self) -> tuple[str, str, str]:
        """What no two objects share at one time."""
        return self.type, getattr(self, "namespace", ""), self.name


class QueueReported(Fact, frozen=True):
    """A queue's status. It lags the workloads, so it serves as a cross-check only."""

    type = "queue.reported"
    inactive_reason: str | None = None
    reserved: dict[str, Amounts] = {}  # by flavor, zeros left out
    has_share: bool = False
    # A queue that is served by its recent usage reports this alone: a moving average in whole units, and its time.
    consumed: dict[str, float] | None = None
    sampled_at: int = 0


class SchedulerConfigured(Configured, frozen=True):
    """What someone told us about the scheduler. None is for what they did not."""

    type = "scheduler.configured"
    version: str | None = None
    options: Options | None = None
    gates: dict[str, bool] | None = None  # all the feature gates that its command line sets

    def or_else(
        self, version: str | None, options: Options | None, gates: dict[str, bool] | None = None
    ) -> "SchedulerConfigured":
        """With these for whatever it leaves open."""
        gates = gates if self.gates is None else self.gates
        return SchedulerConfigured(self.name, self.version or version, self.options or options, gates)
