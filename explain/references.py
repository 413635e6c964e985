"""Reads the ways in which people name a job: NAME, KIND/NAME, NAMESPACE/NAME and NAMESPACE/KIND/NAME."""

import re
from typing import NamedTuple

_SHORT_NAMES = {
    "cj": "cronjob",
    "deploy": "deployment",
    "lws": "leaderworkerset",
    "po": "pod",
    "rs": "replicaset",
    "sts": "statefulset",
}
# Before anything is read, these tell KIND/NAME from NAMESPACE/NAME. So do a dot, and an ending in "job".
_KINDS = {
    *_SHORT_NAMES.values(),
    *("appwrapper", "aw", "jobset", "raycluster", "rayservice", "sparkapplication", "sparkapp"),
    *("workload", "wl", "kwl", "podgroup", "pg", "vj"),
}


class Reference(NamedTuple):
    """One reading of what someone typed. What that leaves open is empty."""

    namespace: str
    kind: str  # singular, and in lower case
    name: str

    def is_to(self, kind: str | None) -> bool:
        return self.kind in ("", singular(kind or ""))


def readings(text: str) -> list[Reference]:
    """The likeliest comes first. Kubernetes' names are in lower case, whatever case people write them in."""
    *prefixes, name = text.split("/")
    match [prefix.lower() for prefix in prefixes]:
        case []:
            places = [("", "")]
        case [prefix]:
            places = [("", singular(prefix)), (prefix, "")]
        case [namespace, kind]:
            places = [(namespace, singular(kind))]
        case _:
            places = []
    spellings = dict.fromkeys([name, name.lower()])
    return [Reference(namespace, kind, spelling) for namespace, kind in places for spelling in spellings]


def namespace_in(text: str) -> str | None:
    """The namespace that a name seems to carry."""
    prefix, *rest = text.lower().split("/")
    kind = singular(prefix)
    is_kind = "." in prefix or kind in _KINDS or kind.endswith("job")
    return prefix if prefix and (len(rest) == 2 or (len(rest) == 1 and not is_kind)) else None


def is_incident_id(text: str) -> bool:
    """Whether it has the form of an eviction's id, or a disruption's."""
    return re.fullmatch(r"[0-9a-f]{12}", text) is not None


def singular(kind: str) -> str:
    """Takes a kind in any form that kubectl does, such as Job, jobs.batch or sts."""
    name = kind.partition(".")[0].lower()
    return _SHORT_NAMES.get(name) or name.removesuffix("s")
