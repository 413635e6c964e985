"""Reads from an audit entry, of any level, who evicted a pod or deleted a pod, a job or a node."""

import re
from typing import NamedTuple

from msgspec.json import decode

from ...facts.cluster import RemovalAudited
from ...times import parse_time
from ..objects import Object, Shape, is_absent

_REMOVABLE = re.compile(r"pods|nodes|namespaces|[a-z]*jobs|jobsets|rayclusters")
# These only carry out what someone else began, and make most of a cluster's deletions.
_FOLLOWERS = re.compile(
    r"system:(node:.*|kube-.*|serviceaccount:kube-system:(.*garbage-collector|(job|node|namespace|replicaset)-controller))"
)


class Removal(NamedTuple):
    audit_id: str
    fact: RemovalAudited


class _User(Shape, frozen=True):
    username: str = ""


class _Status(Shape, frozen=True):
    code: int = 0


def read_removal(entry: Object) -> Removal | None:
    target = entry.object_ref
    if not (target and target.name and _REMOVABLE.fullmatch(target.resource)):
        return None
    if not (entry.audit_id and entry.stage_timestamp) or is_absent(entry.response_status) or is_absent(entry.user):
        return None
    is_eviction = (entry.verb, target.subresource) == ("create", "eviction")
    if not (is_eviction or entry.verb == "delete"):
        return None
    user = decode(entry.user if is_absent(entry.impersonated_user) else entry.impersonated_user, type=_User).username
    has_succeeded = 200 <= decode(entry.response_status, type=_Status).code < 300
    if not has_succeeded or (not is_eviction and _FOLLOWERS.fullmatch(user)):
        return None
    namespace = "" if target.resource == "namespaces" else target.namespace
    at = parse_time(entry.stage_timestamp)
    return Removal(entry.audit_id, RemovalAudited(at, target.resource, namespace, target.name, user, is_eviction))
