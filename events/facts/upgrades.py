"""Lifts stored data to the present shape of its fact. A stored event is never rewritten.

To change the shape of a fact, or of a value inside facts, add a function to the `upgrades` of that class. Its key is
one more than the highest key in any class. A fact's version is the highest key among all the classes that it is made
of, so the function also reaches each copy that is nested in another fact.

A function reshapes its own class's fields, and leaves the values nested in them as they were stored.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, cast, get_args, get_origin

from msgspec.structs import fields

from .base import Value


@cache
def current_version(value_type: type[Value]) -> int:
    nested = (inner for annotation in _annotations(value_type).values() for inner in _value_types(annotation))
    return max([1, *value_type.upgrades, *map(current_version, nested)])


def lifted(data: dict[str, Any], value_type: type[Value], stored_version: int) -> dict[str, Any]:
    for version, upgrade in sorted(value_type.upgrades.items()):
        if version > stored_version:
            data = upgrade(data)
    annotations = _annotations(value_type)
    return {name: _lifted_field(field, annotations.get(name), stored_version) for name, field in data.items()}


def _lifted_field(data: object, annotation: object, stored_version: int) -> object:
    """Follows the field's annotation through tuples, dicts and optional values."""
    if data is None or not any(_value_types(annotation)):
        return data
    container, arguments = get_origin(annotation), get_args(annotation)
    if container is None:
        return lifted(cast(dict[str, Any], data), cast(type[Value], annotation), stored_version)
    if container is tuple:
        return [_lifted_field(item, arguments[0], stored_version) for item in cast(list[object], data)]
    if container is dict:
        items = cast(dict[str, object], data).items()
        return {key: _lifted_field(item, arguments[1], stored_version) for key, item in items}
    (present,) = (argument for argument in arguments if argument is not type(None))
    return _lifted_field(data, present, stored_version)


@cache
def _annotations(value_type: type[Value]) -> dict[str, object]:
    return {field.name: field.type for field in fields(value_type)}


def _value_types(annotation: object) -> Iterator[type[Value]]:
    if isinstance(annotation, type) and issubclass(annotation, Value):
        yield annotation
    for argument in get_args(annotation):
        yield from _value_types(argument)
