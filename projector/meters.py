"""Integrates one queue's use of one resource over time: what it used, borrowed, lent and left idle."""

from dataclasses import dataclass, field

from ..events.facts.values import Quota

_Step = tuple[int, int, Quota]  # a time, and the amount in use and the quota from then on


@dataclass(slots=True)
class LendingPool:
    """One resource among queues that lend to each other.

    No scheduler says whose quota a borrower uses, so each lender is charged by its share of the spare quota.
    """

    spare: int = 0
    borrowed: int = 0
    since: int = 0
    lent_seconds: float = 0  # for how long each unit of spare quota has been lent, on average

    def advance(self, time: int) -> None:
        if self.spare > 0:
            fraction_lent = min(1, self.borrowed / self.spare)
            self.lent_seconds += fraction_lent * (time - self.since)
        self.since = time


@dataclass(slots=True)
class Meter:
    """One queue's account of one resource."""

    steps: list[_Step] = field(default_factory=list[_Step])
    # The totals up to `since`, in amount-seconds.
    used: float = 0
    borrowed: float = 0
    lent: float = 0
    idle: float = 0
    # What holds from `since` on.
    since: int = 0
    amount: int = 0
    quota: Quota = field(default_factory=Quota)
    spare: int = 0  # unused nominal quota that others may borrow
    pool: LendingPool | None = None
    pool_lent_seconds: float = 0  # the pool's `lent_seconds` at `since`

    @property
    def above_nominal(self) -> int:
        return max(0, self.amount - self.quota.nominal)

    def advance(self, time: int) -> None:
        """Adds the time that has passed to the totals."""
        seconds = time - self.since
        lent = 0.0
        if self.pool:
            self.pool.advance(time)
            lent = self.spare * (self.pool.lent_seconds - self.pool_lent_seconds)
            self.pool_lent_seconds = self.pool.lent_seconds
            self.borrowed += self.above_nominal * seconds
        self.used += self.amount * seconds
        self.lent += lent
        self.idle += max(0, self.quota.nominal - self.amount) * seconds - lent
        self.since = time

    def update(self, time: int, amount: int, quota: Quota, pool: LendingPool | None, never_lent: int) -> None:
        """Sets what holds from this time on, and replaces its own part in the pool's sums."""
        self.advance(time)
        if self.pool:
            self.pool.spare -= self.spare
            self.pool.borrowed -= self.above_nominal
        self.amount, self.quota, self.pool = amount, quota, pool
        if pool:
            pool.advance(time)
            self.pool_lent_seconds = pool.lent_seconds
            self.spare = max(0, quota.nominal - max(amount, never_lent))
            pool.spare += self.spare
            pool.borrowed += self.above_nominal
        self._add_step(time)

    def _add_step(self, time: int) -> None:
        """Of several changes within one second, only the last is kept."""
        if self.steps:
            latest_time, _, _ = self.steps[-1]
            if latest_time == time:
                self.steps.pop()
        self.steps.append((time, self.amount, self.quota))
