"""The projection of each scheduler. One is imported only when it is needed."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..events.errors import QueuewhyError

if TYPE_CHECKING:
    from .projection import Projection

NAMES = ("kueue", "volcano")


def projection_type(scheduler: str) -> "type[Projection]":
    if scheduler not in NAMES:
        raise QueuewhyError(f"The log holds the history of {scheduler}, which needs a newer queuewhy.")
    return import_module(f".{scheduler}.projection", __package__).PROJECTION
