"""The explainer of each scheduler. One is imported only when it is needed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..projector.schedulers import NAMES as NAMES

if TYPE_CHECKING:
    from .explainer import Explainer


def explainer_type(scheduler: str) -> "type[Explainer[Any]]":
    return import_module(f".{scheduler}.explainer", __package__).EXPLAINER
