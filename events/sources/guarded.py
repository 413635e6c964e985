"""The recorder that keeps an erased namespace from being recorded again."""

from typing import Any, cast

from msgspec.structs import asdict, replace

from ..erasures import ErasedTenants, erased_tenants, uid_digest
from ..facts.base import Announcement, Fact
from ..facts.erasure import Erased
from ..facts.values import Identity
from ..states import FacetState, SettingState, State
from .observation import Observation, Stamp
from .recorder import Recorder


class GuardedRecorder(Recorder):
    _erased: ErasedTenants
    _erasure_count = 0

    def look_for_erasures(self) -> None:
        """At first, and whenever another process may have written."""
        count = len(self._log.erasures(self.stream.cluster, Erased))
        if count != self._erasure_count:
            self._erased, self._erasure_count = erased_tenants(self._log, self.stream.cluster), count

    def record(self, seen: Observation) -> None:
        if not self._erasure_count:
            return super().record(seen)
        written, _ = seen.written
        if self._is_erased(seen):
            self.extent.include(seen.version, written)
            self._erased.uid_digests.add(uid_digest(seen.uid))  # It may never have been recorded, and yet be named.
        else:
            super().record(replace(seen, state=_without(seen.state, self._erased.as_of(written))))

    def note(self, subject: str, version: int, when: Stamp, fact: Fact) -> None:
        if not self._erasure_count:
            return super().note(subject, version, when, fact)
        time, _ = when
        erased = self._erased.as_of(time)
        is_about_its_object = isinstance(fact, Announcement) and erased.has_uid(fact.victim_uid)
        if not (is_about_its_object or erased.has_uid(subject) or any(map(erased.has_name, fact.tenants))):
            super().note(subject, version, when, fact.without(erased))

    def _is_erased(self, seen: Observation) -> bool:
        """An object that was never recorded is known by its namespace and its age."""
        state, (made, _) = seen.state, seen.written
        first = (
            state.first if isinstance(state, FacetState) else state.spec if isinstance(state, SettingState) else state
        )
        tenants = first.tenants if isinstance(first, Fact) else ()
        if isinstance(identity := getattr(first, "identity", None), Identity):
            tenants, made = (identity.namespace,), identity.created
        return self._erased.has_uid(seen.uid) or any(map(self._erased.as_of(made).has_name, tenants))


def _without(state: State, erased: ErasedTenants) -> State:
    """A victim's status goes on naming its preemptor, long after the erasure."""
    struct = cast(Any, state)
    facts = {name: value.without(erased) for name, value in asdict(struct).items() if isinstance(value, Fact)}
    return replace(struct, **facts)
