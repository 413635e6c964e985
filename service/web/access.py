"""Decides, by the RBAC of the cluster that the data came from, as whom a request may ask."""

import logging
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from ...events.database import open_for_reading
from ...events.errors import NotFound
from ...events.sources.schedulers import scheduler_sources
from ...explain.api import Administrator, Records, Tenant
from ...projector.tenancy import Tenancy
from ..cluster.client import ClusterError
from ..cluster.namespaces import Namespaces
from ..cluster.reviews import Permission, Reviewer, User
from ..readers import Reader, Turns

COOKIE = "queuewhy-token"
_FORWARDED = "x-forwarded-access-token"
_REVIEWS_AT_ONCE = 8
_log = logging.getLogger("queuewhy")
Subject = Literal["namespace", "cluster", "job"]
_NEEDED: dict[Subject, str] = {
    "namespace": "get the workloads of this namespace",
    "cluster": "list the workloads of all namespaces",
    "job": "get this workload, if there is one",
}


class Refusal(HTTPException):
    def __init__(self, subject: Subject) -> None:
        super().__init__(403, f"You may not {_NEEDED[subject]}.")
        self.subject = subject


@dataclass(frozen=True)
class Gate:
    db: Path
    cluster: str | None  # the one that a request means if it names none
    reviewers: Mapping[str, Reviewer] | None  # None lets everyone in.
    namespaces: Mapping[str, Namespaces]  # of each cluster whose API server can be asked
    checkpoint_interval: str | None
    watched_until: Callable[[str | None], int | None]  # None for a cluster that this service does not record
    forbidden_kinds: Callable[[str | None], list[str]] = lambda _: []  # those that it may not watch in a cluster
    prices: Mapping[str, float] | None = None
    sign_out_url: str | None = None  # of the proxy in front, where that signs users in
    turns: Turns = field(default_factory=Turns)


class Visitor:
    """No workload is looked up before access is granted, so a refusal cannot depend on what exists.

    Its `identity` is a token, or a user whom the API server has named.
    """

    def __init__(self, gate: Gate, identity: str | User | None, cluster: str | None) -> None:
        self._gate, self._identity = gate, identity
        self.named_cluster, self._cluster = cluster, cluster or gate.cluster
        self.sign_out_url = gate.sign_out_url
        self.reader = Reader(gate.turns)

    def user(self) -> User | None:
        """None if the service runs without authentication."""
        if self._gate.reviewers is None:
            return None
        if isinstance(self._identity, User):
            return self._identity
        reviewer = self._gate.reviewers.get(self._cluster or "")
        with _failing_closed():
            user = reviewer.user(self._identity) if reviewer and self._identity else None
        if user is None:
            raise HTTPException(401, "A valid bearer token is needed.", {"WWW-Authenticate": "Bearer"})
        return user

    def schedulers(self, namespace: str | None, only: str | None = None) -> list[str]:
        """Those whose workloads it may get in a namespace, or with None may list in all."""
        return [name for name in scheduler_sources() if only in (None, name) and self._may(_to_read(name, namespace))]

    def namespaces(self) -> list[str]:
        """The recorded namespaces in which it may get workloads. RBAC cannot list those, so each is asked about."""
        self.user()  # This refuses a bad token.
        try:
            with self._records(list(scheduler_sources()), "cluster") as records:
                recorded = records.administrator().directory()
        except NotFound:  # Nothing of the cluster is recorded yet.
            return []

        def may_read(namespace: str) -> bool:
            return any(self._may(_to_read(scheduler, namespace)) for scheduler in recorded.schedulers)

        with ThreadPoolExecutor(_REVIEWS_AT_ONCE) as reviews:
            return list(compress(recorded.namespaces, reviews.map(may_read, recorded.namespaces)))

    @contextmanager
    def tenant(self, namespace: str, scheduler: str | None = None) -> Generator[Tenant]:
        with self._records(self.schedulers(namespace, scheduler), "namespace") as records:
            yield Tenant(records, namespace, _live=self._present_namespace(namespace))

    @contextmanager
    def administrator(self, scheduler: str | None = None) -> Generator[Administrator]:
        with self.all_records(scheduler) as records:
            yield records.administrator()

    def all_records(self, scheduler: str | None = None) -> AbstractContextManager[Records]:
        """For an administrator, who may ask as any tenant too."""
        return self._records(self.schedulers(None, scheduler), "cluster")

    def check_scraper(self) -> None:
        if not self._may(Permission("get", "/metrics")):
            raise HTTPException(403, "You may not get the path /metrics.")

    def _present_namespace(self, name: str) -> Tenancy | None:
        namespaces = self._gate.namespaces.get(self._cluster or "")
        # Where everyone is an administrator there is nothing to hide, so an outage need not stop the answer.
        with suppress(ClusterError) if self._gate.reviewers is None else _failing_closed():
            return namespaces.tenancy(name) if namespaces else None

    def _may(self, permission: Permission) -> bool:
        user, reviewers = self.user(), self._gate.reviewers
        with _failing_closed():
            return user is None or reviewers is None or reviewers[self._cluster or ""].allows(user, permission)

    @contextmanager
    def _records(self, schedulers: list[str], subject: Subject) -> Generator[Records]:
        if not schedulers:
            raise Refusal(subject)
        gate, is_tenant = self._gate, subject == "namespace"
        with closing(open_for_reading(gate.db)) as db, self.reader.reading(db.conn, is_limited=is_tenant):
            now, unseen = gate.watched_until(self._cluster), gate.forbidden_kinds(self._cluster)
            yield Records(
                db,
                self._cluster,
                gate.checkpoint_interval,
                prices=gate.prices,
                _schedulers=schedulers,
                _now=now,
                _unseen=unseen,
                _has_had_enough=self.reader.has_had_enough,
            )


def _to_read(scheduler: str, namespace: str | None) -> Permission:
    kind = scheduler_sources()[scheduler].workload_kind
    return Permission("list" if namespace is None else "get", kind.plural, kind.group, namespace or "")


@contextmanager
def _failing_closed() -> Generator[None]:
    try:
        yield
    except ClusterError as error:
        _log.warning("Access cannot be checked: %s", error)
        raise HTTPException(503, "Access cannot be checked, because the API server cannot be asked.") from None


def _visitor(
    request: Request,
    _: Annotated[object, Depends(HTTPBearer(auto_error=False))],  # It declares the scheme in OpenAPI.
    cluster: Annotated[str | None, Query(max_length=253, description="A recorded cluster.")] = None,
) -> Visitor:
    return visitor_of(request, cluster)


def visitor_of(request: Request, cluster: str | None) -> Visitor:
    """A proxy may forward a token, which is checked like any other. No header names a user."""
    scheme, _space, sent = request.headers.get("authorization", "").partition(" ")
    token = sent.strip() if scheme.lower() == "bearer" else request.headers.get(_FORWARDED)
    return Visitor(request.app.state.gate, token or request.cookies.get(COOKIE), cluster or None)


Asker = Annotated[Visitor, Depends(_visitor)]
