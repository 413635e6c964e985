"""Reads what a user may read in their own namespace."""

from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from ...events.errors import NotFound, QueuewhyError
from ...events.sources.kinds import Kind
from ...events.sources.routing import needed_kinds
from ...events.sources.schedulers import scheduler_sources
from .client import Client, ClusterError
from .discovery import served
from .watch import pages


def own_objects(client: Client, namespace: str, name: str) -> list[bytes]:
    """Each as a line of JSON. A user who may not list a kind may still get the object of that `name`."""
    objects: list[bytes] = []
    refusals: list[ClusterError] = []
    for kind, api_root in _tenant_kinds(client).items():
        path = f"{api_root}/namespaces/{quote(namespace, safe='')}/{kind.plural}"
        try:
            objects += _list_or_get(client, kind, path, name)
        except ClusterError as error:
            if error.status != 403:
                raise
            refusals.append(error)
    if objects:
        return objects
    if refusals:
        raise QueuewhyError(f"{refusals[0]}\nWithout the right to list, name the workload itself: workload/NAME.")
    raise NotFound(f"The namespace {namespace!r} has no workload now.")


def _tenant_kinds(client: Client) -> dict[Kind, str]:
    """The kinds that a tenant owns and the cluster's schedulers need, each with the path of its API."""
    sources = scheduler_sources()
    installed = [scheduler for scheduler, source in sources.items() if served(client, (source.workload_kind,))]
    if not installed:
        raise QueuewhyError("This cluster has no scheduler that queuewhy knows.")
    kinds = (kind for scheduler in installed for kind in (*sources[scheduler].kinds, *needed_kinds(scheduler)))
    return served(client, tuple(kind for kind in kinds if kind.is_tenants))


def _list_or_get(client: Client, kind: Kind, path: str, name: str) -> Iterator[bytes]:
    try:
        for _, api_version, items in pages(client, path):
            for item in items:
                # The items of a list may lack their kind and API version.
                fields = msgspec.json.decode(item, type=dict[str, msgspec.Raw])
                yield msgspec.json.encode({**fields, "kind": kind.kind, "apiVersion": api_version})
    except ClusterError as refusal:
        if refusal.status != 403:
            raise
        bare_name = name.rpartition("/")[2]  # without KIND/
        try:
            yield client.get(f"{path}/{quote(bare_name, safe='')}").strip()
        except ClusterError:
            raise refusal from None
