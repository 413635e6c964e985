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
    """Each as a line of JSON. Who may not list can still name a workload."""
    found: list[bytes] = []
    refusals: list[ClusterError] = []
    sources = scheduler_sources()
    present = [scheduler for scheduler, source in sources.items() if served(client, (source.workload_kind,))]
    bearing = (kind for scheduler in present for kind in (*sources[scheduler].kinds, *needed_kinds(scheduler)))
    kinds = served(client, tuple(kind for kind in bearing if kind.is_tenants))
    if not present:
        raise QueuewhyError("This cluster has no scheduler that queuewhy knows.")
    for kind, root in kinds.items():
        try:
            found += _objects(client, kind, f"{root}/namespaces/{quote(namespace, safe='')}/{kind.plural}", name)
        except ClusterError as error:
            if error.status != 403:
                raise
            refusals.append(error)
    if not found:
        if refusals:
            raise QueuewhyError(f"{refusals[0]}\nWithout the right to list, name the workload itself: workload/NAME.")
        raise NotFound(f"The namespace {namespace!r} has no workload now.")
    return found


def _objects(client: Client, kind: Kind, path: str, name: str) -> Iterator[bytes]:
    try:
        for _, api_version, items in pages(client, path):
            for item in items:
                fields = msgspec.json.decode(item, type=dict[str, msgspec.Raw])
                yield msgspec.json.encode({**fields, "kind": kind.kind, "apiVersion": api_version})
    except ClusterError as refusal:
        if refusal.status != 403:
            raise
        try:
            yield client.get(f"{path}/{quote(name.rpartition('/')[2], safe='')}").strip()
        except ClusterError:
            raise refusal from None
