"""An explanation is laid out as headlines with labelled sentences, for text and HTML alike."""

from typing import NamedTuple

from ..answers.explanations import Explanation
from ..formats import count
from ..wording import Rows, rows
from .tables import Table

_MOST_EARLIER = 10


class Section(NamedTuple):
    """A headline, the labelled sentences below it, and perhaps a table."""

    lead: str
    rows: Rows
    queues: Table | None = None


def closing(answer: Explanation, earlier: Rows) -> list[Section]:
    """Gives the sections that end every explanation. `earlier` has a row for each earlier eviction, oldest first."""
    context = rows("common.context", answer)
    return [*earlier_ones("earlier eviction", earlier), *([Section("", context)] if context else [])]


def earlier_ones(noun: str, oldest_first: Rows) -> list[Section]:
    """Gives a section that lists the latest of them, unless there are none."""
    heading = count(len(oldest_first), noun)
    if len(oldest_first) > _MOST_EARLIER:
        heading += f", the latest {_MOST_EARLIER}"
    return [Section(f"{heading}:", oldest_first[::-1][:_MOST_EARLIER])] if oldest_first else []
