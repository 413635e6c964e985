"""Lays a preview out: the outcome, when, what to do, and then what that rests on."""

from ..answers.previews import Preview
from ..formats import sentence
from ..wording import Rows, rows

# These rows of a wait hold it against what the scheduler said, and it has said nothing of a job that does not exist.
_NOT_BEFORE_SUBMITTING = "will it start", "checked", "cause"


def steps(answer: Preview) -> list[str]:
    """What only moves the loss to another job comes last."""
    advised = sorted(rows(f"{answer.wording}.steps", answer), key=lambda step: step[0] == "displace")
    return list(dict.fromkeys(sentence(words) for _, words in advised))


def details(answer: Preview) -> Rows:
    return [row for row in rows(f"{answer.wording}.details", answer) if row[0] not in _NOT_BEFORE_SUBMITTING]
