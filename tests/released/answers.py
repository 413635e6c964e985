"""Describes answers by JSON path, so that the names of the classes behind them do not matter."""

import json

from support.commands import run

PRINTED_SCHEMAS = ("evictions", "stats", "usage", "state", "audit", "lint", "whatif")


def schemas(samples):
    for name in PRINTED_SCHEMAS:
        schema = json.loads(run("schema", name).stdout)
        yield from _paths(name, schema, schema)
    schema = json.loads(run("schema", "why").stdout)
    # The viewers are kept apart, or a key that only tenants lost would not be missed.
    for explanation in alternatives(schema, schema):
        viewer = explanation["properties"]["viewer"]["const"]
        yield from _paths(f"why({viewer})", explanation, schema)
    types = {(method, type(answer)) for _, method, answer in samples.answers}
    for method, answer_type in types:
        if method.endswith((".report", ".workloads")):
            schema = answer_type.model_json_schema(mode="serialization")
            yield from _paths(method, schema, schema)


def real_keys(samples):
    """A schema shows neither which scheduler gives a key, nor the subclasses inside a report."""
    for scheduler, method, answer in samples.answers:
        yield from keys(f"{scheduler} {method}", answer.model_dump(mode="json"))


def keys(path, value):
    if isinstance(value, dict):
        yield path, [key.replace(" ", "_") for key in value]
        for key, inner in value.items():
            yield from keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)


def alternatives(schema, document):
    """Follows references, and takes unions apart."""
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from alternatives(target, document)
    elif members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from alternatives(member, document)
    else:
        yield schema


def type_traits(schema):
    """An enumeration gives its values and not its type, so that turning any string into one is seen as narrowing."""
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return [json.dumps(value) for value in values] if values else [schema.get("format") or schema.get("type", "any")]


def _paths(path, schema, document):
    for member in alternatives(schema, document):
        yield path, type_traits(member)
        children = {f"{path}.{key}": child for key, child in member.get("properties", {}).items()}
        children[f"{path}[]"] = member.get("items")
        children[f"{path}.*"] = member.get("additionalProperties")
        children[f"{path}.(keys)"] = member.get("propertyNames")
        for child_path, child in children.items():
            if isinstance(child, dict):
                yield from _paths(child_path, child, document)
