"""Finds out which kinds the API server serves, and how the scheduler is deployed."""

import io
import re
from typing import NamedTuple

import msgspec

from ...events.facts.configuration import SchedulerConfigured
from ...events.sources.configuration import read_configuration
from ...events.sources.kinds import Kind
from ...events.sources.objects import Shape, decode_object
from ...events.sources.source import SchedulerSource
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


class Deployed(NamedTuple):
    """What its Deployment and ConfigMap say of a scheduler."""

    configured: SchedulerConfigured
    unread: list[str]  # those of the two that cannot be read
    image: str | None = None


def served(client: Client, kinds: tuple[Kind, ...]) -> dict[Kind, str]:
    """The path of each kind that is served, up to its plural, in the newest version that we can read."""
    roots: dict[Kind, str] = {}
    names: dict[str, set[str]] = {}
    for kind in kinds:
        for version in kind.versions:
            root = f"/apis/{kind.group}/{version}" if kind.group else f"/api/{version}"
            if root not in names:
                listed = msgspec.json.decode(unless(client, root, 404) or b"{}", type=_Resources)
                names[root] = {resource.name for resource in listed.resources}
            if kind.plural in names[root]:
                roots[kind] = root
                break
    return roots


def identity(client: Client) -> str | None:
    namespace = unless(client, "/api/v1/namespaces/kube-system", 403, 404)
    return decode_object(namespace).metadata.uid if namespace else None


def deployed(client: Client, scheduler: str, source: SchedulerSource, namespace: str | None) -> Deployed:
    if (usual := source.deployment) is None:
        return Deployed(SchedulerConfigured(scheduler), [])
    namespace = namespace or usual.namespace
    deployment = unless(client, f"/apis/apps/v1/namespaces/{namespace}/deployments/{usual.name}", 403, 404)
    config_map = unless(client, f"/api/v1/namespaces/{namespace}/configmaps/{usual.config_map}", 403, 404)
    version, options, image, unread = None, None, None, list[str]()
    if config_map:
        options = read_configuration(io.BytesIO(config_map), f"The ConfigMap {usual.config_map}").options
    if deployment:
        container = msgspec.json.decode(deployment, type=_Deployment).spec.template.spec.containers[0]
        image = container.image
        tag = _VERSION_TAG.search(image.partition("@")[0])
        version = "v" + tag[1].lstrip("v") if tag else None
        options = options and source.with_flags(options, " ".join(container.args))
    else:
        unread.append(f"the Deployment {usual.name} in {namespace}")
    if not config_map:
        unread.append(f"the ConfigMap {usual.config_map} in {namespace}")
    return Deployed(SchedulerConfigured(scheduler, version, options), unread, image)


def unless(client: Client, path: str, *statuses: int) -> bytes | None:
    try:
        return client.get(path)
    except ClusterError as error:
        if error.status in statuses:
            return None
        raise
