"""Works out where each name in an answer leads. A tenant's links come from its answer alone, and so cannot leak."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from ...explain.answers.base import ForTenant, Part, Workload
from ...explain.directory import Directory
from ...explain.formats import full_title, title
from ...explain.references import is_incident_id
from .linking import Targets
from .site import Site

_INCIDENT_FIELDS = ("id", "incident", "incidents", "evictions")
_QUEUE_FIELDS = ("queue", "blocked_at")


def targets_of(
    site: Site, answers: Sequence[Part], directory: Directory | None = None, period: Mapping[str, object] | None = None
) -> Targets:
    """Only an administrator's page has a `directory`. `period` is the parameters that its links to reports keep."""
    targets: Targets = defaultdict(dict)
    if directory:
        _add_directory(targets, site, directory, period or {})
    for answer in answers:
        _add_answer(targets, site, answer)
    return dict(targets)


def _add_directory(targets: Targets, site: Site, directory: Directory, period: Mapping[str, object]) -> None:
    for name in directory.queues:
        targets[name]["queue"] = site.link("overview", queue=name, **period)
    for name in directory.cohorts:
        targets[name]["cohort"] = site.link("overview", cohort=name, **period)
    for name in directory.namespaces:
        targets[name]["namespace"] = site.link("namespaces", name, **period)


def _add_answer(targets: Targets, site: Site, answer: Part) -> None:
    """A tenant's answer leads to that tenant's pages, whoever reads it."""
    tenant = answer.namespace if isinstance(answer, ForTenant) else None
    workloads: dict[str, Workload] = {}
    if tenant:
        targets[tenant]["namespace"] = site.link("namespaces", tenant)
    for holder, field, value in _values_in(answer):
        if isinstance(holder, Workload):
            workloads[holder.uid] = holder
        if field in _INCIDENT_FIELDS and is_incident_id(value):
            targets[value]["incident"] = site.incident(value, tenant)
        elif tenant and _names_a_queue_or_cohort(holder, field):
            # A tenant has no page for one queue. Its report says what its queues have left.
            targets[value].setdefault("queue", site.link("namespaces", tenant) + "#queues")
    for workload in workloads.values():
        address = site.job(workload.uid, tenant)
        for name in (workload.uid, workload.name, title(workload), full_title(workload)):
            if targets[name].setdefault("job", address) != address:  # Several jobs have had this name.
                targets[name]["job"] = site.link(q=name)


def _names_a_queue_or_cohort(holder: Part, field: str) -> bool:
    """A `node` is usually a machine, but beside `is_cohort` it is one of the tree of queues."""
    return field in _QUEUE_FIELDS or (field == "node" and "is_cohort" in vars(holder))


def _values_in(part: Part) -> Iterator[tuple[Part, str, str]]:
    """Every text in an answer, with the part and the field that hold it."""
    for field, held in vars(part).items():
        for value in cast(list[object], held) if isinstance(held, list) else [held]:
            if isinstance(value, Part):
                yield from _values_in(value)
            elif isinstance(value, str):
                yield part, field, value
