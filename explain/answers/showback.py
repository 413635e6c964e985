"""Who used what, and what of it was lost."""

from .base import Answer, Hours, Note, Part, Time

LABEL = "label:"  # It comes before the key, in a grouping by a label.


class ShowbackRow(Part):
    """What the rows were not grouped by is null. So is `flavor` under a scheduler that has none.

    `used` is the quota that was held. `lost` is an upper bound, for evictions and disruptions together.
    The costs are those of the resources that have a price, and null if none has.
    """

    namespace: str | None = None
    queue: str | None = None
    cluster: str | None = None
    labels: dict[str, str | None] = {}
    flavor: str | None
    used: list[Hours]
    lost: list[Hours]
    cost: float | None
    lost_cost: float | None

    def value_of(self, grouping: str) -> str | None:
        return self.labels[grouping.removeprefix(LABEL)] if grouping.startswith(LABEL) else getattr(self, grouping)


class Showback(Answer):
    """Flavors are never added up, except by their price. `totals` has a row for each."""

    by: list[str]
    since: Time | None
    until: Time | None
    rows: list[ShowbackRow]
    totals: list[ShowbackRow]
    prices: dict[str, float]
    cost: float | None
    lost_cost: float | None
    notes: list[Note]
