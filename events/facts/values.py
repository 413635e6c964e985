"""The values that facts of several kinds are made of."""

from .base import Facet, Value

Amounts = dict[str, int]  # by resource: millicores for cpu, and else whole units
Labels = tuple[tuple[str, str], ...]  # keys and values


class Owner(Value, frozen=True):
    kind: str
    name: str
    uid: str = ""


class Identity(Value, frozen=True):
    namespace: str
    name: str
    created: int
    owner: Owner | None = None
    api_version: str = ""
    labels: Labels = ()  # only those that the administrator asked to have recorded


class Namespaced(Facet, frozen=True):
    """The facet with which the history of an object in a namespace begins."""

    begins = True
    identity: Identity


class Requirement(Value, frozen=True):
    """One term of a label selector."""

    key: str
    operator: str
    values: tuple[str, ...] = ()


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Quota(Value, frozen=True):
    """An absent limit is unlimited, which differs from zero."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None
