"""Explains the scheduler's terms that some sentences use."""

import re
from collections.abc import Iterable

from ..wording import Rows, rows


def terms_in(wording: str, sentences: Iterable[str]) -> Rows:
    """A term counts with any ending, but not as a part of a hyphenated name."""
    text = " ".join(sentences)
    terms = rows(f"{wording}.terms")
    return [(term, meaning) for term, meaning in terms if re.search(rf"(?<![\w/.-]){term}[a-z]*(?![\w/-])", text)]
