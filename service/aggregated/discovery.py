"""Tells the API server what is served here.

It builds aggregated discovery and OpenAPI v3 out of these older documents. They need neither the database nor a
worker thread, since an APIService that is slow to give them is marked unavailable, which troubles the whole cluster.
"""

from fastapi import APIRouter

from . import API_VERSION, GROUP, KIND, RESOURCE, ROOT, VERSION

Document = dict[str, object]
router = APIRouter()
_VERSION = {"groupVersion": API_VERSION, "version": VERSION}
_GROUP = {"name": GROUP, "versions": [_VERSION], "preferredVersion": _VERSION}
_KIND = {"group": GROUP, "version": VERSION, "kind": KIND}
_DEFINITION = f"io.queuewhy.{VERSION}.{KIND}"
_FIELDS = {
    "answer": ("string", "What happened to the job, and the one thing to do."),
    "apiVersion": ("string", API_VERSION),
    "details": ("object", "The answer for programs. `queuewhy schema why` prints its JSON Schema."),
    "kind": ("string", KIND),
    "metadata": ("object", "The job's name and namespace, and when its workload was created."),
    "text": ("string", "The whole answer with its evidence, as `kubectl why` prints it."),
}


@router.get("/apis")
async def groups() -> Document:
    return {"apiVersion": "v1", "kind": "APIGroupList", "groups": [_GROUP]}


@router.get(f"/apis/{GROUP}")
async def group() -> Document:
    return {"apiVersion": "v1", "kind": "APIGroup", **_GROUP}


@router.get(ROOT)
async def resources() -> Document:
    """The garbage collector, the quota controller and the deletion of a namespace act only on what has `delete`."""
    names = {"name": RESOURCE, "singularName": KIND.lower(), "shortNames": ["why"], "kind": KIND}
    resource = {**names, "namespaced": True, "verbs": ["get", "list"]}
    return {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION, "resources": [resource]}


@router.get("/openapi/v2")
async def openapi() -> Document:
    """For `kubectl explain`, which finds the kind by its path."""
    definition = {
        "type": "object",
        "description": "Why a job was preempted, evicted or kept waiting, as its own namespace may see it.",
        "properties": {name: {"type": kind, "description": words} for name, (kind, words) in _FIELDS.items()},
        "x-kubernetes-group-version-kind": [_KIND],
    }
    read = {
        "operationId": f"readQueuewhy{VERSION.capitalize()}Namespaced{KIND}",
        "produces": ["application/json"],
        "responses": {"200": {"description": "OK", "schema": {"$ref": f"#/definitions/{_DEFINITION}"}}},
        "x-kubernetes-action": "get",
        "x-kubernetes-group-version-kind": _KIND,
    }
    parameters = [{"name": name, "in": "path", "required": True, "type": "string"} for name in ("namespace", "name")]
    return {
        "swagger": "2.0",
        "info": {"title": "queuewhy", "version": VERSION},
        "paths": {f"{ROOT}/namespaces/{{namespace}}/{RESOURCE}/{{name}}": {"get": read, "parameters": parameters}},
        "definitions": {_DEFINITION: definition},
    }
