"""Notes the query parameters that a route does not take. They are no error, since earlier releases allowed them."""

from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant

from ...explain.answers.base import Note
from ...explain.unknown_names import parameter_notes

_REQUEST = ContextVar[Request | None]("request", default=None)


async def _remember(request: Request) -> AsyncIterator[None]:
    """It is a coroutine because only those hand their context on to the route."""
    token = _REQUEST.set(request)
    try:
        yield
    finally:
        _REQUEST.reset(token)


NOTING_IGNORED = Depends(_remember)


def ignored_parameters() -> list[Note]:
    """Of the request that is being answered, if its router has `NOTING_IGNORED` among its dependencies."""
    request = _REQUEST.get()
    if request is None:
        return []
    return parameter_notes(request.query_params, set(_taken_by(request.scope["route"].dependant)))


def _taken_by(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _taken_by(dependency)
