"""Describes what a program reaches without a command: the Python API and the SQL views."""

import inspect
import sqlite3
import typing
from contextlib import closing
from importlib import import_module
from types import UnionType

from pydantic import BaseModel
from queuewhy.explain import connect

from released.surface import in_order

PACKAGES = ("queuewhy.events", "queuewhy.explain", "queuewhy.projector")


def exports(samples):
    for package in map(import_module, PACKAGES):
        yield package.__name__, package.__all__
        for name in package.__all__:
            yield from _export(name, getattr(package, name))
    yield "attributes of Ingested", _public(samples.ingested[0])
    yield "attributes of Ingested.files[]", _public(samples.ingested[0].files[0], methods=False)
    with connect(samples.db) as records:
        yield "attributes of Records", _public(records)
    for _, method, answer in samples.answers:
        yield f"attributes of {method}()", _public(answer) - set(dir(BaseModel))


def _export(name, value):
    if inspect.isclass(value) and issubclass(value, Exception):
        yield name, [base.__name__ for base in value.__mro__[1:-2]]
    elif callable(value):
        yield from _signature(name, inspect.signature(value).parameters.values())
        for method_name, method in inspect.getmembers(value, inspect.isfunction):
            if not method_name.startswith("_"):
                _self, *parameters = inspect.signature(method).parameters.values()
                yield from _signature(f"{name}.{method_name}", parameters)


def _signature(name, parameters):
    yield name, []
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind == parameter.VAR_KEYWORD:
            for typed_dict in typing.get_args(parameter.annotation):
                for keyword, annotation in typing.get_type_hints(typed_dict).items():
                    yield f"{name} {keyword}", ["keyword", *_types(annotation)]
        elif parameter.kind == parameter.VAR_POSITIONAL:
            yield f"{name} *", [f"position={position}", *_types(parameter.annotation)]
        elif not parameter.name.startswith("_"):
            yield f"{name} {parameter.name}", _parameter_traits(parameter, position)


def _parameter_traits(parameter, position):
    traits = _types(parameter.annotation)
    if parameter.kind != parameter.KEYWORD_ONLY:
        traits.append(f"position={position}")
    if parameter.kind != parameter.POSITIONAL_ONLY:
        traits.append("keyword")
    if parameter.default is parameter.empty:
        traits.append("required")
    elif not callable(parameter.default):
        traits.append(f"default={parameter.default!r}")
    return traits


def _types(annotation):
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, UnionType):
        return [name for member in typing.get_args(annotation) for name in _types(member)]
    return [getattr(origin or annotation, "__name__", str(annotation))]


def _public(value, methods=True):
    names = {name for name in dir(value) if not name.startswith("_")}
    return names if methods else {name for name in names if not callable(getattr(value, name))}


def views(samples):
    with closing(sqlite3.connect(samples.db)) as connection:
        for view in ("workloads", "runs", "evictions", "lost_hours"):
            cursor = connection.execute(f"SELECT * FROM {view}")
            yield view, in_order(column for column, *_ in cursor.description)
