"""What would become of a job that was submitted now."""

from typing import ClassVar, Literal

from ..wording import say
from .base import Amount, ForTenant, Note, Time, Workload
from .pending import TenantPending
from .summaries import Summarised

Outcome = Literal["starts", "preempts", "waits", "never"]


class Preview(Summarised, ForTenant):
    """`outcome` is null where queuewhy cannot tell. `pending` says why a job would wait, or would never start.

    The `workload` does not exist, so it has no UID. `asOf` is the last recorded time, which is what "now" means here.
    """

    wording: ClassVar[str]  # the template with its scheduler's words

    cluster: str
    scheduler: str
    workload: Workload
    outcome: Outcome | None
    as_of: Time | None
    pods: int
    requests: list[Amount]  # of all its pods
    pending: TenantPending | None = None
    notes: list[Note] = []

    @property
    def is_stale(self) -> bool:
        """Whether the cluster may have changed since `as_of`, because it is no longer being recorded."""
        return any(note.code == "not-current" for note in self.notes)

    def summarise(self) -> str:
        return say(f"{self.wording}.summary", self)
