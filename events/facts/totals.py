"""The daily totals that a pruning leaves, so that showback outlives the details."""

from .base import Fact, Value
from .values import Labels


class Charge(Value, frozen=True):
    """One resource, as the workloads with the same labels used and lost it in one queue."""

    resource: str
    flavor: str = ""
    queue: str | None = None
    labels: Labels = ()
    used: float = 0  # amount-seconds
    losses: tuple[tuple[int, int], ...] = ()  # seconds of work, and the amount that lost so many

    def lost(self, checkpoint: int | None) -> float:
        """In amount-seconds. No stop loses more than one checkpoint interval of work."""
        return sum(
            amount * (seconds if checkpoint is None else min(seconds, checkpoint)) for seconds, amount in self.losses
        )


class UseTotalled(Fact, frozen=True):
    """A namespace's showback for a day, or a part of one, whose details are pruned."""

    type = "log.use-totalled"
    namespace: str
    since: int
    until: int
    charges: tuple[Charge, ...]
