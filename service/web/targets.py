"""Works out where each name in an answer leads. A tenant's links come from its answer alone, and so cannot leak."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import cast

from ...explain.answers.base import ForTenant, Part, Workload
from ...explain.answers.queues import QueueState
from ...explain.directory import Directory
from ...explain.formats import full_title, title
from ...explain.references import is_incident_id
from .linking import Kind, Targets
from .site import Site

_INCIDENT_FIELDS = ("id", "incident", "eviction")
_QUEUE_FIELDS = ("queue", "preempting_queue", "preemptor_queue")
_COHORT_FIELDS = ("cohort", "parent", "ancestor")


class TargetFinder:
    """`period` is the parameters that a link to a report keeps."""

    def __init__(self, site: Site, period: Mapping[str, object]) -> None:
        self._site, self._period = site, period
        self.targets: Targets = defaultdict(dict)

    def add_directory(self, directory: Directory) -> None:
        """For an administrator's page."""
        for name in directory.queues:
            self._add_queue(name, "queue", None)
        for name in directory.cohorts:
            self._add_queue(name, "cohort", None)
        for name in directory.namespaces:
            self._add_namespace(name)

    def add_answer(self, answer: Part) -> None:
        """A tenant's answer leads to that tenant's pages, whoever reads it."""
        tenant = answer.namespace if isinstance(answer, ForTenant) else None
        workloads: dict[str, Workload] = {}
        for field, value in _values("", answer):
            if isinstance(value, Workload):
                workloads[value.uid] = value
            elif isinstance(value, QueueState):
                self._add_queue(value.name, "cohort" if value.kind == "Cohort" else "queue", tenant)
            elif isinstance(value, Part) and "is_cohort" in (fields := vars(value)):  # A node of the tree of queues.
                self._add_queue(fields["node"], "cohort" if fields["is_cohort"] else "queue", tenant)
            elif isinstance(value, str) and value:
                self._add_field(field.removesuffix("s"), value, tenant)
        for workload in workloads.values():
            self._add_job(workload, tenant)

    def _add_field(self, field: str, value: str, tenant: str | None) -> None:
        if field in _INCIDENT_FIELDS and is_incident_id(value):
            self.targets[value]["incident"] = self._site.incident(value, tenant)
        elif field in _QUEUE_FIELDS:
            self._add_queue(value, "queue", tenant)
        elif field in _COHORT_FIELDS:
            self._add_queue(value, "cohort", tenant)
        elif field == "namespace":
            self._add_namespace(value)

    def _add_job(self, workload: Workload, tenant: str | None) -> None:
        address = self._site.job(workload.uid, tenant)
        for name in (workload.uid, workload.name, title(workload), full_title(workload)):
            if self.targets[name].setdefault("job", address) != address:  # Several jobs have had this name.
                self.targets[name]["job"] = self._site.link(q=name)

    def _add_queue(self, name: str, kind: Kind, tenant: str | None) -> None:
        """A tenant has no page for one queue. Its report says what its queues have left."""
        if tenant:
            address = self._site.link("namespaces", tenant) + "#queues"
        else:
            address = self._site.link("overview", **{kind: name, **self._period})
        self.targets[name].setdefault(kind, address)

    def _add_namespace(self, name: str) -> None:
        self.targets[name]["namespace"] = self._site.link("namespaces", name, **self._period)


def _values(field: str, value: object) -> Iterator[tuple[str, object]]:
    """Everything in an answer, each with the name of the field that holds it."""
    if isinstance(value, list):
        for item in cast(list[object], value):
            yield from _values(field, item)
        return
    yield field, value
    if isinstance(value, Part):
        for name, held in vars(value).items():
            yield from _values(name, held)
