"""Reads what a user may read in their own namespace."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from ...events.errors import NotFound, QueuewhyError
from ...events.sources import cluster
from ...events.sources.cluster.kinds import JOBS, PODS
from ...events.sources.kinds import Kind, events_matching
from ...events.sources.objects import decode_object
from ...events.sources.schedulers import scheduler_sources
from .client import Client, ClusterError
from .discovery import served, unless
from .watch import pages

_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_MEMBER_ROOTS = {PODS: "/api/v1", JOBS: "/apis/batch/v1"}


class OwnObjects(NamedTuple):
    lines: list[bytes]  # of JSON
    forbidden: list[str]  # the kinds that tell what happens below quota, and that the user may not list


def own_objects(client: Client, namespace: str, reference: str) -> OwnObjects:
    """A user who may not list a kind may still get the object that the `reference` names."""
    name = reference.rpartition("/")[2].lower()
    in_namespace = f"namespaces/{quote(namespace, safe='')}"
    workload_kinds = [source.workload_kind for source in scheduler_sources().values()]
    read: dict[Kind, list[bytes]] = {}
    refusals: dict[Kind, ClusterError] = {}
    for kind, api_root in _tenant_kinds(client).items():
        path = f"{api_root}/{in_namespace}/{kind.plural}"
        try:
            read[kind] = list(_list(client, kind, path))
        except ClusterError as error:
            if error.status != 403:
                raise
            refusals[kind] = error
            if not kind.selector and (named := _get(client, path, name)):
                read[kind] = [named]
    members = list(_members(client, in_namespace, name))
    # A Job must not seem to have no workload only because workloads are hidden.
    if not any(read.get(kind) for kind in workload_kinds):
        refusal = next((refusals[kind] for kind in workload_kinds if kind in refusals), None)
        if refusal and not (members and any(kind in read for kind in workload_kinds)):
            raise QueuewhyError(f"{refusal}\nWithout the right to list, name the workload itself: workload/NAME.")
        if name and not members:
            raise NotFound(f"The namespace {namespace!r} has no workload now.")
    objects = [*(line for lines in read.values() for line in lines), *members]
    forbidden = (kind.plural for kind in refusals if kind == PODS or kind.selector)
    return OwnObjects(list({_uid_of(line): line for line in objects}.values()), list(dict.fromkeys(forbidden)))


def _tenant_kinds(client: Client) -> dict[Kind, str]:
    """The kinds that a tenant owns, each with the path of its API. Events come last, since they refer to the rest."""
    installed = [source for source in scheduler_sources().values() if served(client, (source.workload_kind,))]
    if not installed:
        raise QueuewhyError("This cluster has no scheduler that queuewhy knows.")
    kinds = tuple(kind for source in installed for kind in source.kinds if kind.is_tenants)
    selectors = (
        selector
        for source in (cluster.SOURCE, *installed)
        for selector in (*source.event_selectors, *source.hindsight_selectors)
    )
    return served(client, kinds) | _MEMBER_ROOTS | dict.fromkeys(map(events_matching, selectors), "/api/v1")


def _list(client: Client, kind: Kind, path: str) -> Iterator[bytes]:
    for _, api_version, items in pages(client, path, kind.selector):
        for item in items:
            # The items of a list may lack their kind and API version.
            fields = msgspec.json.decode(item, type=dict[str, msgspec.Raw])
            yield msgspec.json.encode({**fields, "kind": kind.kind, "apiVersion": api_version})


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
