"""Recognises an erased namespace and its objects, from a log that no longer has their names or UIDs."""

from hashlib import sha256
from typing import NamedTuple

from .facts.erasure import Erased, ErasureListed
from .log import EventLog

_UID_DIGITS = 16


def name_digest(salt: str, namespace: str) -> str:
    return sha256(f"{salt}/{namespace}".encode(errors="replace")).hexdigest()


def uid_digest(uid: str) -> str:
    return sha256(uid.encode(errors="replace")).hexdigest()[:_UID_DIGITS]


class KnownTenant(NamedTuple):
    """A namespace that is being erased."""

    namespace: str
    uids: set[str]

    def has_name(self, namespace: str) -> bool:
        return namespace == self.namespace

    def has_uid(self, uid: str) -> bool:
        return uid in self.uids


class ErasedTenants(NamedTuple):
    erasures: list[Erased]
    uid_digests: set[str]

    def has_name(self, namespace: str) -> bool:
        return any(erased.name_digest == name_digest(erased.salt, namespace) for erased in self.erasures)

    def has_uid(self, uid: str) -> bool:
        return uid_digest(uid) in self.uid_digests

    def as_of(self, time: int) -> "ErasedTenants":
        """After an erasure, the name belongs to whoever takes it next."""
        return self._replace(erasures=[erased for erased in self.erasures if time <= erased.made_until])


def erased_tenants(log: EventLog, cluster: str) -> ErasedTenants:
    digests = {digest for listed in log.erasures(cluster, ErasureListed) for digest in listed.uid_digests}
    return ErasedTenants(log.erasures(cluster, Erased), digests)
