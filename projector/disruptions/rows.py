"""A row for each time that a pod was hit."""

from typing import NamedTuple

from msgspec import json

from ...events.facts.base import Value
from ...rules.disruptions.causes import Cause, Evidence
from ...rules.disruptions.incidents import Aftermath
from ..tables import Index, Table


class Details(Value, frozen=True):
    evidence: Evidence = Evidence()
    pod_priority: int | None = None
    pod_priority_class: str = ""
    placed_by: str = ""  # the pod's schedulerName
    backoff_limit: int | None = None
    deadline_seconds: int | None = None
    ignores_disruptions: bool | None = None  # None where the job is no recorded batch/v1 Job
    taken_along: int = 0
    replaced_at: int | None = None
    replaced_on: str | None = None
    was_watched: bool = False  # It was seen as it happened, and not only in a later list.


class DisruptionRow(NamedTuple):
    uid: str  # of the workload
    number: int
    incident: str  # an id that the pods which were hit together share
    time: int
    cause: Cause
    aftermath: Aftermath
    queue: str | None
    pod_uid: str | None = None
    pod_name: str | None = None  # None if the Job failed for a pod of which nothing is left
    node: str | None = None
    ran_seconds: int | None = None
    lost: str | None = None  # as JSON: a resource, an amount and the seconds, for each pod and resource
    details: str = "{}"

    @property
    def lost_work(self) -> list[tuple[str, int, int]]:
        return json.decode(self.lost or "[]", type=list[tuple[str, int, int]])

    def read_details(self) -> Details:
        return json.decode(self.details, type=Details)


DISRUPTIONS = Table(
    "model_disruptions",
    DisruptionRow,
    key=("uid", "number"),
    indexes=(Index("by_time", ("time",)), Index("by_incident", ("incident", "uid", "number"))),
)
