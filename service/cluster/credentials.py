"""Turns a context into a token or a certificate, and TLS settings, with the official client."""

import base64
import json
import shutil
import subprocess
import time
from datetime import datetime
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import kubernetes
import urllib3

from ...events.errors import QueuewhyError
from .kubeconfig import Context, Fields, Kubeconfig, Unusable

_kubernetes: Any = kubernetes
_CONNECTIONS = 32
_MARGIN_SECONDS = 10  # as in client-go
_TOKEN_FILE_SECONDS = 60


class Credentials(NamedTuple):
    configuration: Any  # the official client's
    impersonation: list[tuple[str, str]]  # headers
    expires: float | None

    @property
    def host(self) -> str:
        return self.configuration.host

    def authorization(self) -> str | None:
        """The header's value. None for a client certificate, or for a context with no credentials."""
        return next((setting["value"] for setting in self.configuration.auth_settings().values()), None)

    def headers(self) -> list[tuple[str, str]]:
        authorization = self.authorization()
        return [("Authorization", authorization), *self.impersonation] if authorization else self.impersonation

    def pool(self) -> urllib3.PoolManager:
        try:
            return _kubernetes.client.rest.RESTClientObject(self.configuration).pool_manager
        except ImportError:
            raise Unusable("a SOCKS proxy needs the Python package PySocks, which is not installed.") from None
        except (urllib3.exceptions.HTTPError, ValueError, OSError):
            raise Unusable("its proxy or its certificates are malformed.") from None


def load(kubeconfig: Kubeconfig) -> Credentials:
    """Runs the context's plugin, if it has one. The result holds until it `expires`."""
    context = _with_fresh_id_token(kubeconfig)
    configuration = _kubernetes.client.Configuration()
    configuration.connection_pool_maxsize = _CONNECTIONS
    try:
        if context is None:
            _kubernetes.config.load_incluster_config(configuration)
            return Credentials(configuration, [], None)
        loader = _kubernetes.config.kube_config.KubeConfigLoader(_as_only_context(context))
        loader.load_and_set(configuration)
        # The hook would run the plugin again for every request in the last five minutes of a token.
        configuration.refresh_api_key_hook = None
        expires = _expiry(context.user, getattr(loader, "expiry", None))
        credentials = Credentials(configuration, _impersonation(context.user), expires)
    except Exception as error:  # The loader lets out whatever a bad file makes it raise.
        is_harmless = isinstance(error, _kubernetes.config.ConfigException | OSError)  # Others may quote a token.
        raise Unusable(error if is_harmless else "it is malformed.") from None
    # After a failed plugin the client would go on anonymously.
    if context.user.get("exec") and not (credentials.authorization() or configuration.cert_file):
        raise QueuewhyError("The kubeconfig gives no credentials: the plugin that it runs for them has failed.")
    return credentials


def _as_only_context(context: Context) -> Fields:
    user = {key: value for key, value in context.user.items() if value is not None}
    parts = {"cluster": context.cluster, "user": user, "context": {"cluster": "chosen", "user": "chosen"}}
    return {"current-context": "chosen"} | {
        f"{kind}s": [{"name": "chosen", kind: part}] for kind, part in parts.items()
    }


def _with_fresh_id_token(kubeconfig: Kubeconfig) -> Context | None:
    """A refresh token may work only once, so it is left to kubectl, which locks the file and saves the next one."""
    context = kubeconfig.read()
    if context and _needs_refresh(context.user):
        if kubectl := shutil.which("kubectl"):
            command = [kubectl, *kubeconfig.flags, "get", "--raw=/version", "--request-timeout=30s"]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
            context = kubeconfig.read()
        if context and _needs_refresh(context.user):
            raise QueuewhyError("The context's OIDC token has expired, and kubectl did not renew it. Sign in again.")
    if context and (token := _id_token(context.user)):
        user = {key: value for key, value in context.user.items() if key != "auth-provider"}
        return context._replace(user=user | {"token": token})
    return context


def _id_token(user: Fields) -> str | None:
    """None unless the user has the OIDC provider."""
    match user:
        case {"auth-provider": {"name": "oidc", "config": {"id-token": str(token)}}}:
            return token
        case {"auth-provider": {"name": "oidc"}}:
            return ""
        case _:
            return None


def _needs_refresh(user: Fields) -> bool:
    token = _id_token(user)
    if token is None:
        return False
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims["exp"]) <= time.time() + _MARGIN_SECONDS
    except (LookupError, TypeError, ValueError):
        return True


def _expiry(user: Fields, of_plugin: datetime | None) -> float | None:
    if of_plugin:
        return max(of_plugin.timestamp() - _MARGIN_SECONDS, time.time() + _MARGIN_SECONDS)
    return time.time() + _TOKEN_FILE_SECONDS if user.get("tokenFile") else None


def _impersonation(user: Fields) -> list[tuple[str, str]]:
    extras = cast(dict[str, list[str]], user.get("as-user-extra") or {})
    values: dict[str, list[Any]] = {
        "User": [user.get("as")],
        "Uid": [user.get("as-uid")],
        "Group": user.get("as-groups") or [],
        **{f"Extra-{quote(key, safe='')}": extra for key, extra in extras.items()},
    }
    return [(f"Impersonate-{name}", str(value)) for name in values for value in values[name] if value]
