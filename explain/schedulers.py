"""The explainer of each scheduler. One is imported only when it is needed."""

from typing import TYPE_CHECKING, Any

from ..events.schedulers import descriptor_of

if TYPE_CHECKING:
    from .explainer import Explainer


def explainer_type(scheduler: str) -> "type[Explainer[Any]]":
    return descriptor_of(scheduler).explainer()
