"""What one hook has been told. Only digests and times are kept: no message, name or address."""

from hashlib import sha256
from threading import Lock

from ...events.deliveries import Deliveries
from ...events.times import DAY
from ...explain.topics import Topic, rounded
from .config import Hook

_BEGAN, _CAUGHT_UP, _TENANT = "began", "caught-up", "tenant "
_KEPT_SECONDS = 7 * DAY


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


class Ledger:
    """A hook keeps its ledger when its address or format changes. With another name or audience it is a new one."""

    def __init__(self, deliveries: Deliveries, cluster: str, hook: Hook) -> None:
        self.id = digest(cluster, hook.name, *hook.audience)
        self._deliveries = deliveries
        self._times = deliveries.noted(self.id)
        self._unsaved: dict[str, int] = {}
        self._turn = Lock()

    @property
    def began(self) -> int | None:
        return self._times.get(_BEGAN)

    def begin(self, time: int) -> None:
        self._note(_BEGAN, time)

    @property
    def caught_up(self) -> int | None:
        """It has been told all that was known to have happened before this."""
        return self._times.get(_CAUGHT_UP)

    def catch_up(self, time: int) -> None:
        self._note(_CAUGHT_UP, rounded(time))

    def binds(self, namespace_uid: str) -> bool:
        """The first namespace that it is asked about is its tenant for good."""
        key = _TENANT + digest(namespace_uid)
        if not self.is_bound:
            self._note(key, 0)
        return key in self._times

    @property
    def is_bound(self) -> bool:
        return any(key.startswith(_TENANT) for key in self._times.copy())  # Another thread changes it.

    def has_told(self, topic: Topic) -> bool:
        is_in_a_told_streak = topic.part_of and self._times.get(digest(topic.part_of), -1) >= topic.happened
        return is_in_a_told_streak or any(self._times.get(digest(key), -1) >= topic.since for key in topic.keys)

    def note_told(self, topic: Topic) -> None:
        for key in topic.keys:
            self._note(digest(key), topic.until)

    def save(self) -> None:
        """What cannot be saved now stays known, and is saved the next time."""
        with self._turn:
            if self._unsaved:
                oldest = (self.caught_up or 0) - _KEPT_SECONDS
                old = [key for key, time in self._times.items() if time < oldest and self._may_forget(key)]
                self._deliveries.note(self.id, self._unsaved, old)
                self._unsaved = {}
                for key in old:
                    del self._times[key]

    def _may_forget(self, key: str) -> bool:
        return not (key == _BEGAN or key.startswith(_TENANT) or key in self._unsaved)

    def _note(self, key: str, time: int) -> None:
        if time > self._times.get(key, -1):
            with self._turn:
                self._times[key] = self._unsaved[key] = max(time, self._times.get(key, -1))
