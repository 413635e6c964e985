"""An explanation is laid out as headlines with labelled sentences, for text and HTML alike."""

from typing import NamedTuple

from ..answers.explanations import Explanation
from ..formats import count
from ..wording import Rows, rows
from .tables import Table

_MOST_EARLIER = 10


class Section(NamedTuple):
    lead: str
    rows: Rows
    queues: Table | None = None


def closing(answer: Explanation, earlier: Rows) -> list[Section]:
    """`earlier` has a line for each eviction before the last, the oldest first."""
    cut = f", the latest {_MOST_EARLIER}" if len(earlier) > _MOST_EARLIER else ""
    found = Section(f"{count(len(earlier), 'earlier eviction')}{cut}:", earlier[: -_MOST_EARLIER - 1 : -1])
    return [each for each in (found, Section("", rows("common.context", answer))) if each.rows]
