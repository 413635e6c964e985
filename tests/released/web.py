"""Describes the service: its routes, what it says beside answers, and its metrics."""

from functools import cache
from unittest.mock import PropertyMock, patch

from fastapi.routing import APIRoute
from prometheus_client.parser import text_string_to_metric_families
from queuewhy.projector import ingest
from support.commands import run
from support.recordings import new, with_pods
from support.service import Service

from released.answers import alternatives, keys, type_traits

REQUESTS = [
    "/healthz",
    "/readyz",
    "/api/v1/openapi.json",
    "/api/v1/workloads/nobody/explanation",
    "/api/v1/evictions?limit=0",
]
LIMITS = {"minimum": "min", "minLength": "min", "maximum": "max", "maxLength": "max", "maxItems": "max"}


def routes(samples):
    document = _openapi_with_hidden_routes(samples.db)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route, []
            for parameter in operation.get("parameters", []):
                yield f"{route} {parameter['name']}", _traits(parameter, document)


def _openapi_with_hidden_routes(db):
    """Takes the application that `serve` hands to uvicorn. Its pages and probes are left out of its own document."""
    with (
        patch("uvicorn.Server") as server,
        patch("signal.signal"),
        patch("logging.basicConfig"),
        patch.object(APIRoute, "include_in_schema", PropertyMock(return_value=True), create=True),
    ):
        run("serve", "--no-watch", "--no-auth", "--listen", "127.0.0.1:0", "--db", db)
        config = server.call_args.args[0]
        return config.app.openapi()


def _traits(parameter, document):
    schema = parameter["schema"]
    traits = [parameter["in"], "required" if parameter["required"] else f"default={schema.get('default')}"]
    for member in alternatives(schema, document):
        traits += type_traits(member)
        traits += [f"{end}={member[key]}" for key, end in LIMITS.items() if key in member]
    return traits


def responses(samples):
    for path, response in _served(samples.folder).items():
        yield f"GET {path}", [f"status={response.status}", response.headers["Content-Type"].partition(";")[0]]
        if path.endswith(("/metrics", "/openapi.json")):
            continue
        yield from keys(f"GET {path}", response.json())


def metrics(samples):
    for family in text_string_to_metric_families(_served(samples.folder)["/metrics"].data.decode()):
        assert family.samples, f"{family.name} needs a sample to show its labels"
        for sample in family.samples:
            yield sample.name, [f"type={family.type}", *sample.labels]


@cache
def _served(folder):
    """Asks a real service, of three clusters that together give every metric something to count."""
    db = folder / "served.db"
    for name in ("preemption-cycle", "evicted-pods-ready-timeout"):
        ingest(db, new(name).folder / "watch.jsonl.xz", cluster=name)
    ingest(db, with_pods("pod-crashed").folder / "watch.jsonl.xz", cluster="pod-crashed")
    with Service(db, "--no-watch", "--no-auth") as service:
        service.ready()
        return {path: service.get(path) for path in [*REQUESTS, "/metrics"]}
