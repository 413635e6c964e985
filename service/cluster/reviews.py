"""Asks the API server whose token this is, and what that user may do."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..health import Health
from .client import Client, ClusterError

ACCESS = "access reviews"
_CHECK_SECONDS, _RETRY_SECONDS = 30, 3
_CACHE_SIZE = 10_000
_SECONDS_TO_ANSWER = 5
Result = TypeVar("Result")


class Permission(NamedTuple):
    """For a path, `resource` begins with a slash. An empty namespace means all."""

    verb: str
    resource: str
    group: str = ""
    namespace: str = ""


class User(msgspec.Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class _ReviewStatus(msgspec.Struct):
    """Of a TokenReview or a SubjectAccessReview."""

    authenticated: bool = False
    allowed: bool = False
    user: User = User()
    audiences: tuple[str, ...] = ()


class _Review(msgspec.Struct):
    status: _ReviewStatus


class _CachedAnswer(NamedTuple):
    expires: float  # by the monotonic clock
    result: Any


class Reviewer:
    """Raises ClusterError when it cannot ask. Answers are remembered for `seconds`, and never used after that.

    With `audiences`, a token has to be meant for one of them. With none, it has to be meant for the API server.
    """

    def __init__(self, client: Client, seconds: float, audiences: Sequence[str] = ()) -> None:
        self._client, self._cache_seconds, self._audiences = client, seconds, audiences
        self._cache: OrderedDict[Hashable, _CachedAnswer] = OrderedDict()
        self._lock = Lock()

    def keep_checking(self, health: Health) -> None:
        """A service that cannot check access is of no use to anyone."""
        while True:
            try:
                self.user("none")
                self.allows(User("system:anonymous"), Permission("get", "/metrics"))
                health.report(ACCESS, None)
            except ClusterError as error:
                health.report(ACCESS, str(error))
            time.sleep(_RETRY_SECONDS if ACCESS in health.problems else _CHECK_SECONDS)

    def user(self, token: str) -> User | None:
        def ask() -> User | None:
            spec = {"token": token, "audiences": self._audiences}
            status = self._review("authentication.k8s.io/v1", "TokenReview", spec)
            # An authenticator that knows nothing of audiences accepts the token all the same, and names none.
            is_for_us = not self._audiences or not set(self._audiences).isdisjoint(status.audiences)
            return status.user if status.authenticated and is_for_us else None

        return self._cached(sha256(token.encode()).digest(), ask)

    def allows(self, user: User, permission: Permission) -> bool:
        spec: dict[str, object] = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        if permission.resource.startswith("/"):
            spec["nonResourceAttributes"] = {"verb": permission.verb, "path": permission.resource}
        else:
            spec["resourceAttributes"] = permission._asdict()

        def ask() -> bool:
            return self._review("authorization.k8s.io/v1", "SubjectAccessReview", spec).allowed

        return self._cached(sha256(msgspec.json.encode(spec)).digest(), ask)

    def _review(self, api: str, kind: str, spec: object) -> _ReviewStatus:
        body = {"apiVersion": api, "kind": kind, "spec": spec}
        try:
            answer = self._client.post(f"/apis/{api}/{kind.lower()}s", body, _SECONDS_TO_ANSWER)
            return msgspec.json.decode(answer, type=_Review).status
        except msgspec.MsgspecError:
            raise ClusterError(f"The answer to a {kind} cannot be read.") from None
        except ClusterError as error:
            if not error.status:  # No answer came.
                raise error from None
            # An answer may quote the request, and so the token. Its text is not passed on.
            if error.status == 403:
                message = f"A permission is missing: create {kind.lower()}s.{api.partition('/')[0]}."
            else:
                message = f"The API server answered {error.status} to a {kind}."
            raise ClusterError(message, error.status) from None

    def _cached(self, key: Hashable, ask: Callable[[], Result]) -> Result:
        now = time.monotonic()
        cached = self._cache.get(key)
        if cached and now < cached.expires:
            return cached.result
        result = ask()
        with self._lock:
            self._cache[key] = _CachedAnswer(now + self._cache_seconds, result)
            self._cache.move_to_end(key)
            if len(self._cache) > _CACHE_SIZE:
                self._cache.popitem(last=False)
        return result
