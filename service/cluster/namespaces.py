"""Asks the API server which namespace has a name now. The log may not know that it has passed to another team."""

from urllib.parse import quote

import msgspec

from ...events.sources.objects import decode_object
from ...events.sources.observation import created_at, version_of
from ...projector.tenancy import Tenancy
from ..health import Health
from .client import Client, ClusterError

_FORBIDDEN = (
    "A permission is missing: get namespaces. A namespace that was deleted and made again, unrecorded, "
    "can read the former one's history."
)


class Namespaces:
    def __init__(self, client: Client, health: Health, cluster: str) -> None:
        self._client, self._health, self._part = client, health, f"tenants of {cluster}"
        health.set_optional(self._part)

    def tenancy(self, name: str) -> Tenancy | None:
        """None if there is no such namespace, or it may not be read. Raises ClusterError if it cannot be asked.

        Nothing is remembered, since a new team must not get the answer from before it came.
        """
        try:
            namespace = decode_object(self._client.get(f"/api/v1/namespaces/{quote(name, safe='')}"))
            metadata = namespace.metadata
            tenancy = Tenancy(name, metadata.uid, created_at(namespace), version_of(namespace), metadata.all_labels())
        except (msgspec.MsgspecError, ValueError):
            raise ClusterError("The API server's answer about a namespace cannot be read.") from None
        except ClusterError as error:
            if error.status not in (403, 404):
                raise
            self._health.report(self._part, _FORBIDDEN if error.status == 403 else None)
            return None
        self._health.report(self._part, None)
        return tenancy
