"""Whom to believe about who is asking: the API server alone, known by the certificate that it publishes a CA for."""

import logging
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from ..cluster.client import Client, ClusterError, Stalled
from ..cluster.reviews import User
from ..health import Health

FRONT_PROXY = "aggregated API"
_CONFIG_MAPS, _NAME = "/api/v1/namespaces/kube-system/configmaps", "extension-apiserver-authentication"
_TITLE = f"ConfigMap kube-system/{_NAME}"
_WATCH_SECONDS, _RETRY_SECONDS, _PAUSE_SECONDS = 60, 3, 0.2
_log = logging.getLogger("queuewhy")


class Trust(NamedTuple):
    """As it is made with no arguments, it believes nobody."""

    authorities: str = ""  # PEM
    allowed_names: tuple[str, ...] = ()  # With none, any certificate of those authorities will do.
    username_headers: tuple[str, ...] = ()
    uid_headers: tuple[str, ...] = ()
    group_headers: tuple[str, ...] = ()
    extra_prefixes: tuple[str, ...] = ()

    def allows(self, common_name: str) -> bool:
        return bool(self.authorities) and (not self.allowed_names or common_name in self.allowed_names)

    def user(self, raw_headers: Iterable[tuple[bytes, bytes]]) -> User | None:
        """Each group is a header of its own, since a group's name may hold commas."""
        headers = [(name.decode().lower(), value.decode(errors="replace")) for name, value in raw_headers]

        def values(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(value for wanted in names for name, value in headers if name == wanted.lower() and value)

        extra: dict[str, tuple[str, ...]] = {}
        for prefix in map(str.lower, self.extra_prefixes):
            for name, value in headers:
                if name.startswith(prefix):
                    key = unquote(name.removeprefix(prefix))
                    extra[key] = (*extra.get(key, ()), value)
        usernames, uids = values(self.username_headers), values(self.uid_headers)
        return User(usernames[0], uids[0] if uids else "", values(self.group_headers), extra) if usernames else None


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str


class _ConfigMap(msgspec.Struct):
    metadata: _Metadata
    data: dict[str, str] = {}


class FrontProxy:
    """Follows the ConfigMap. While the API server cannot be asked, what it last said stays in force."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.trust = Trust()

    def follow(self, health: Health) -> None:
        while True:
            try:
                version = self._read(health)
                self._await_change(version)
                time.sleep(_PAUSE_SECONDS)  # A watch that keeps ending at once must not make this spin.
            except ClusterError as error:
                health.report(FRONT_PROXY, self._problem(error))
                time.sleep(_RETRY_SECONDS)

    def _read(self, health: Health) -> str:
        """Gives the resourceVersion."""
        try:
            config_map = msgspec.json.decode(self._client.get(f"{_CONFIG_MAPS}/{_NAME}"), type=_ConfigMap)
        except msgspec.MsgspecError:
            raise ClusterError(f"The API server's answer about the {_TITLE} cannot be read.") from None
        try:
            trust, problem = trust_in(config_map.data), None
        except ValueError as error:
            trust, problem = Trust(), f"The {_TITLE} {error}, so no request is believed."
        if trust != self.trust and trust.authorities and not trust.allowed_names:
            _log.warning("The %s allows no particular names, so any certificate of its CA may name a user.", _TITLE)
        self.trust = trust
        health.report(FRONT_PROXY, problem)
        return config_map.metadata.resource_version

    def _await_change(self, version: str) -> None:
        """The watch opens with the present version. Given an old one to start from, it could fail every time."""
        query = {"watch": "true", "fieldSelector": f"metadata.name={_NAME}", "timeoutSeconds": _WATCH_SECONDS}
        with suppress(Stalled), self._client.lines(_CONFIG_MAPS, _WATCH_SECONDS + 5, **query) as lines:
            next((line for line in lines if _version_in(line) != version), None)

    def _problem(self, error: ClusterError) -> str:
        if error.status == 404:
            self.trust = Trust()
            return f"There is no {_TITLE}, so no request is believed."
        if error.status == 403:
            return f"A permission is missing: get and watch the {_TITLE}. The Role {_NAME}-reader there has it."
        return str(error)


class _Change(msgspec.Struct):
    object: _ConfigMap


def _version_in(line: bytes) -> str | None:
    try:
        return msgspec.json.decode(line, type=_Change).object.metadata.resource_version
    except msgspec.MsgspecError:
        return None


def trust_in(data: dict[str, str]) -> Trust:
    """Raises ValueError. `client-ca-file` is left alone: it signs users' certificates, which must not name others."""

    def listed(key: str) -> tuple[str, ...]:
        try:
            return msgspec.json.decode(data.get(f"requestheader-{key}") or "null", type=tuple[str, ...] | None) or ()
        except msgspec.MsgspecError:
            raise ValueError(f"has a requestheader-{key} that is no list of names") from None

    authorities = data.get("requestheader-client-ca-file", "")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=authorities)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValueError("has no certificate under requestheader-client-ca-file") from None
    keys = "allowed-names", "username-headers", "uid-headers", "group-headers", "extra-headers-prefix"
    return Trust(authorities, *map(listed, keys))
