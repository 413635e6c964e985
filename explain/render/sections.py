"""An explanation is laid out as headlines with labelled sentences, for text and HTML alike."""

from typing import NamedTuple

from ..wording import Rows
from .tables import Table


class Section(NamedTuple):
    """A headline, the labelled sentences below it, and perhaps a table."""

    lead: str
    rows: Rows
    queues: Table | None = None
