"""Small databases, and the answers that the Python API gives on them."""

from functools import cached_property

from queuewhy.explain import connect
from support.recordings import new, volcano

RECORDINGS = [
    new("reclaim-while-borrowing"),
    new("fair-sharing-with-threshold"),
    new("evicted-pods-ready-timeout"),
    new("pending-quota"),
    volcano("02"),
    volcano("04"),
    volcano("05-"),
]
CHANGES = {"kueue": "*.reclaimWithinCohort=Never", "volcano": "enqueueRule=any-resource"}


class Samples:
    def __init__(self, folder):
        self.folder = folder
        self.databases = {recording: folder / f"{recording.name}.db" for recording in RECORDINGS}
        self.ingested = [recording.ingest(db) for recording, db in self.databases.items()]
        self.recording, self.db = next(iter(self.databases.items()))

    @cached_property
    def answers(self):
        """Holds a scheduler, a method's name and an answer, for every question on every recording."""
        answers = []
        for recording, db in self.databases.items():
            with connect(db) as records:
                for method, answer in _ask_everything(records, CHANGES[recording.scheduler]):
                    answers.append((recording.scheduler, method, answer))
        return answers


def _ask_everything(records, change):
    administrator = records.administrator()
    for method in ("evictions", "stats", "usage", "state", "audit", "lint", "report", "workloads"):
        yield f"Administrator.{method}", getattr(administrator, method)()
    yield "Administrator.whatif", administrator.whatif(settings=[change])
    workloads = [item.workload for item in administrator.workloads().items]
    for workload in workloads:
        yield "Administrator.why", administrator.why(workload.uid)
        yield "Tenant.why", records.tenant(workload.namespace).why(workload.uid)
    for namespace in {workload.namespace for workload in workloads}:
        yield "Tenant.report", records.tenant(namespace).report()
        yield "Tenant.workloads", records.tenant(namespace).workloads()
