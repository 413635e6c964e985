"""Who a page is for, and the addresses of the other pages."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fastapi import HTTPException

from .access import Visitor


@dataclass(frozen=True)
class Site:
    """Without a `user`, nobody is signed in, or the service runs without authentication."""

    cluster: str | None = None
    user: str | None = None
    is_administrator: bool = False
    sign_out_url: str | None = None  # With one, a proxy signs users in and out, and our own forms would do nothing.

    @classmethod
    def of(cls, visitor: Visitor) -> "Site":
        user = visitor.user()
        is_administrator = bool(visitor.schedulers(None))  # It may read some scheduler's workloads in all namespaces.
        return cls(visitor.named_cluster, user.username if user else None, is_administrator, visitor.sign_out_url)

    @classmethod
    def as_far_as_known(cls, visitor: Visitor) -> "Site":
        """For a page that must be shown even if the token is bad, or cannot be checked."""
        try:
            return cls.of(visitor)
        except HTTPException:
            return cls(visitor.named_cluster, sign_out_url=visitor.sign_out_url)

    def link(self, *parts: str, **query: object) -> str:
        """A link to another page of the same cluster. Empty parameters are left out."""
        path = "/" + "/".join(quote(part, safe="") for part in parts)
        parameters = {key: value for key, value in {**query, "cluster": self.cluster}.items() if value}
        return f"{path}?{urlencode(parameters)}" if parameters else path

    def job(self, name: str, namespace: str | None) -> str:
        """`name` may be a UID or an id. With no namespace, it is the page that an administrator sees in full."""
        return self.link("namespaces", namespace, "workloads", name) if namespace else self.link("workloads", name)

    def incident(self, incident_id: str, namespace: str | None) -> str:
        return self.job(incident_id, namespace) + anchor_of(incident_id)


def anchor_of(incident_id: str) -> str:
    return f"#eviction-{incident_id}"
