"""Compares two states of an object, and says what happened between them."""

from ..facts.base import Deleted, Facet, Fact
from ..facts.configuration import Configured
from ..states import FacetState, SettingState, State

ANOTHER_KIND = "its uid belongs to an object of another kind"


class Comparer:
    """It knows settings and facets. A source with a richer state of its own extends it."""

    def begin(self, fact: Fact) -> State | None:
        """The state of an object whose history begins with this fact. None if none does."""
        if isinstance(fact, Facet) and fact.begins:
            return FacetState.of(fact)
        return SettingState(fact) if isinstance(fact, Configured) else None

    def changes(self, before: State | None, after: State, listed: bool) -> list[Fact]:
        """`listed` means that writes between the two may have been missed."""
        if before is not None and before.deleted:
            return []
        differences = self.differences(before, after, listed)
        return [*differences, Deleted()] if after.deleted else differences

    def differences(self, before: State | None, after: State, listed: bool) -> list[Fact]:
        if isinstance(after, SettingState) and isinstance(before, SettingState | None):
            return _setting_changes(before, after)
        if isinstance(after, FacetState) and isinstance(before, FacetState | None):
            return _facet_changes(before, after)
        raise ValueError(ANOTHER_KIND)


def _setting_changes(before: SettingState | None, after: SettingState) -> list[Fact]:
    changes: list[Fact] = [] if before and before.spec == after.spec else [after.spec]
    if after.report and not (before and before.report == after.report):
        changes.append(after.report)
    return changes


def _facet_changes(before: FacetState | None, after: FacetState) -> list[Fact]:
    if before and type(before.first) is not type(after.first):
        raise ValueError(ANOTHER_KIND)
    known = before.facets if before else {}
    return [facet for facet_type, facet in after.facets.items() if _is_news(known.get(facet_type), facet)]


def _is_news(old: Fact | None, new: Fact) -> bool:
    assert isinstance(new, Facet)
    return not new.is_blank if old is None else not new.once and new != old
