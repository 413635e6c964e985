"""The answer to `why`, for a tenant and for an administrator."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Literal

from ..wording import say
from .base import Answer, ForTenant, Note, Part, Time, Workload
from .disruptions import AdminDisruption, Disruption
from .evictions import AdminExplained, Explained, TenantExplained
from .pending import AdminPending, Pending, TenantPending
from .summaries import Summarised

# "admitted" holds quota and may run, but none of its pods has a node.
WorkloadState = Literal["pending", "reserved", "admitted", "running", "draining", "finished", "deleted", "unknown"]


class Namesake(Part):
    """Another workload of the namespace that has had the same name."""

    workload: Workload
    created: Time | None
    state: WorkloadState
    same_job: bool
    evictions: int


class Stretch(Part):
    """A time that the workload spent in one state. `until` is null while it lasts."""

    state: WorkloadState
    since: Time
    until: Time | None


class Explanation(Summarised, Answer):
    """What happened to one workload. `asOf` is the last recorded time, which is what "now" means here.

    With `isLive`, it was read from the cluster at that time. With `crashRuledOut`, its pods are known not to have
    failed by themselves.
    """

    cluster: str
    scheduler: str
    workload: Workload
    state: WorkloadState
    since: Time | None
    as_of: Time | None
    is_live: bool = False
    history: list[Stretch]
    evictions_outside_period: int = 0
    namesakes: list[Namesake]
    notes: list[Note]
    evictions: list[Explained]
    disruptions: list[Disruption] = []
    crash_ruled_out: bool = False
    pending: Pending | None

    @property
    def leads_with_disruption(self) -> bool:
        """Whether the last thing that stopped it was one, or was an eviction that one led to."""
        if not self.disruptions:
            return False
        last = self.disruptions[-1]
        later = {eviction.time for eviction in self.evictions if eviction.time >= last.time}
        led_to_it = last.aftermath == "evicted" and len(later) == 1 and self.evictions[-1].reason != "Preempted"
        return not later or led_to_it or last.aftermath in ("job-failed", "job-deleted")

    def summarise(self) -> str:
        return say("disruptions.summary", self) if self.leads_with_disruption else self.summarise_scheduling()

    def summarise_scheduling(self) -> str:
        """What its scheduler did. A scheduler's subclass words that its own way."""
        return say("generic.summary", self)


class TenantExplanation(Explanation, ForTenant):
    """The explanation for the workload's own namespace. A scheduler's subclass adds what its rules have to say."""

    evictions: list[TenantExplained]
    pending: TenantPending | None


class AdminExplanation(Explanation):
    """The explanation for an administrator. A scheduler's subclass adds what its rules have to say."""

    viewer: Literal["administrator"] = "administrator"
    evictions: list[AdminExplained]
    disruptions: list[AdminDisruption] = []
    pending: AdminPending | None


class ListedWorkload(Part):
    cluster: str
    workload: Workload
    state: WorkloadState
    created: Time | None
    evictions: int


class Workloads(Answer):
    items: list[ListedWorkload]
    total: int
    next_offset: int | None


class TenantWorkloads(Workloads, ForTenant):
    """A page of one namespace's workloads."""
