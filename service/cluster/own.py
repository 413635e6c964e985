"""Reads what a user may read in their own namespace."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

import msgspec

from ...events.errors import NotFound, QueuewhyError
from ...events.sources.cluster.kinds import JOBS, PODS
from ...events.sources.kinds import Kind
from ...events.sources.objects import decode_object
from ...events.sources.routing import needed_kinds
from ...events.sources.schedulers import scheduler_sources
from .client import Client, ClusterError
from .discovery import served, unless
from .watch import pages

_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_MEMBER_ROOTS = {PODS: "/api/v1", JOBS: "/apis/batch/v1"}


def own_objects(client: Client, namespace: str, reference: str) -> list[bytes]:
    """Each as a line of JSON. A user who may not list a kind may still get the object that the `reference` names."""
    name = reference.rpartition("/")[2].lower()
    in_namespace = f"namespaces/{quote(namespace, safe='')}"
    workload_kinds = [source.workload_kind for source in scheduler_sources().values()]
    read: dict[Kind, list[bytes]] = {}
    refusals: list[ClusterError] = []
    for kind, api_root in _tenant_kinds(client).items():
        try:
            read[kind] = list(_list_or_get(client, kind, f"{api_root}/{in_namespace}/{kind.plural}", name))
        except ClusterError as error:
            if error.status != 403:
                raise
            refusals += [error] if kind in workload_kinds else []
    members = list(_members(client, in_namespace, name))
    # A Job must not seem to have no workload only because workloads are hidden.
    if not any(read.get(kind) for kind in workload_kinds):
        if refusals and not (members and any(kind in read for kind in workload_kinds)):
            raise QueuewhyError(f"{refusals[0]}\nWithout the right to list, name the workload itself: workload/NAME.")
        if not members:
            raise NotFound(f"The namespace {namespace!r} has no workload now.")
    objects = [*(line for lines in read.values() for line in lines), *members]
    return list({_uid_of(line): line for line in objects}.values())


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
        if refusal.status != 403 or not (named := _get(client, path, name)):
            raise
        yield named


def _members(client: Client, in_namespace: str, name: str) -> Iterator[bytes]:
    """The pod and the Job of that name, and the pod's Job. They lead to a workload, or show why there is none."""
    paths = {kind: f"{root}/{in_namespace}/{kind.plural}" for kind, root in _MEMBER_ROOTS.items()}
    job_names = [name]
    if pod := _get(client, paths[PODS], name):
        yield pod
        with suppress(msgspec.MsgspecError):
            owner = decode_object(pod).metadata.owner
            job_names += [owner.name] if owner and owner.kind == JOBS.kind else []
    yield from filter(None, (_get(client, paths[JOBS], job) for job in job_names))


def _get(client: Client, path: str, name: str) -> bytes | None:
    body = unless(client, f"{path}/{name}", 403, 404) if _NAME.fullmatch(name) else None
    return body and body.strip()


def _uid_of(line: bytes) -> str | bytes:
    """What cannot be read here is reported when it is recorded."""
    try:
        return decode_object(line).metadata.uid or line
    except msgspec.MsgspecError:
        return line
