"""Finds out which kinds the API server serves, and how the scheduler is deployed."""

import io
import re

import msgspec

from ...events.facts.configuration import SchedulerConfigured
from ...events.sources.configuration import read_configuration
from ...events.sources.objects import Shape, decode_object
from ...events.sources.source import Kind, Source
from .client import Client, ClusterError

_VERSION_TAG = re.compile(r":(v?\d+\.\d+\.\d+)[^/]*$")


class _Named(Shape, frozen=True):
    name: str = ""


class _Resources(Shape, frozen=True):
    resources: tuple[_Named, ...] = ()


class _Container(Shape, frozen=True):
    image: str = ""
    args: tuple[str, ...] = ()


class _Pod(Shape, frozen=True):
    containers: tuple[_Container, ...] = ()


class _Template(Shape, frozen=True):
    spec: _Pod


class _DeploymentSpec(Shape, frozen=True):
    template: _Template


class _Deployment(Shape, frozen=True):
    spec: _DeploymentSpec


def served(client: Client, kinds: tuple[Kind, ...]) -> dict[Kind, str]:
    """The path of each kind that is served, up to its plural, in the newest version that we can read."""
    found: dict[Kind, str] = {}
    names: dict[str, set[str]] = {}
    for kind in kinds:
        for version in kind.versions:
            root = f"/apis/{kind.group}/{version}" if kind.group else f"/api/{version}"
            if root not in names:
                listed = msgspec.json.decode(_unless(client, root, 404) or b"{}", type=_Resources)
                names[root] = {each.name for each in listed.resources}
            if kind.plural in names[root]:
                found[kind] = root
                break
    return found


def identity(client: Client) -> str | None:
    namespace = _unless(client, "/api/v1/namespaces/kube-system", 403, 404)
    return decode_object(namespace).metadata.uid if namespace else None


def deployed(client: Client, source: Source, namespace: str | None) -> tuple[SchedulerConfigured, list[str]]:
    """What its Deployment and ConfigMap say of a scheduler, and which of the two cannot be read."""
    namespace = namespace or source.namespace
    deployment = _unless(client, f"/apis/apps/v1/namespaces/{namespace}/deployments/{source.deployment}", 403, 404)
    config_map = _unless(client, f"/api/v1/namespaces/{namespace}/configmaps/{source.config_map}", 403, 404)
    first = msgspec.json.decode(deployment, type=_Deployment).spec.template.spec.containers[0] if deployment else None
    tag = _VERSION_TAG.search(first.image.partition("@")[0]) if first else None
    name = f"The ConfigMap {source.config_map}"
    options = read_configuration(io.BytesIO(config_map), name).options if config_map else None
    options = source.with_flags(options, " ".join(first.args)) if options and first else options
    unread = {f"the Deployment {source.deployment}": deployment, f"the ConfigMap {source.config_map}": config_map}
    told = SchedulerConfigured(name=source.name, version="v" + tag[1].lstrip("v") if tag else None, options=options)
    return told, [f"{name} in {namespace}" for name, found in unread.items() if not found]


def _unless(client: Client, path: str, *statuses: int) -> bytes | None:
    try:
        return client.get(path)
    except ClusterError as error:
        if error.status in statuses:
            return None
        raise
