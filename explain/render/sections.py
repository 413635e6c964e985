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
    heading = count(len(earlier), "earlier eviction")
    if len(earlier) > _MOST_EARLIER:
        heading += f", the latest {_MOST_EARLIER}"
    newest_first = earlier[::-1]
    sections = Section(f"{heading}:", newest_first[:_MOST_EARLIER]), Section("", rows("common.context", answer))
    return [section for section in sections if section.rows]
