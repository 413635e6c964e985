"""The answer to `why`, for a tenant and for an administrator."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import ClassVar, Literal

from ..formats import sentence
from ..wording import rows, say
from .base import Answer, ForTenant, Note, Part, Time, Workload
from .disruptions import AdminDisruption, Disruption
from .evictions import AdminExplained, Explained, TenantExplained
from .pending import AdminPending, Pending, TenantPending
from .stops import Cause, Loop, Totals
from .summaries import Summarised

# "admitted" holds quota and may run, but none of its pods has a node.
WorkloadState = Literal["pending", "reserved", "admitted", "running", "draining", "finished", "deleted", "unknown"]
# What the wording may advise, the most pressing first. What only moves the loss to another job comes last.
_KINDS_OF_STEP = "done", "unblock", "prevent", "hasten", "wait", "displace"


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

    With `isLive`, it was read from the cluster at that time. `at` is the past moment that was asked about, if any. With
    `crashRuledOut`, its pods are known not to have failed by themselves.

    `totals`, `causes` and `loops` cover the job's whole life, even where `evictions` are those of a period. The main
    cause comes first. `nextStep` is the one thing to do, and without `needsAction` it says that there is none.
    `askedAbout` is the id of the incident by which the job was asked for.
    """

    wording: ClassVar[str] = "generic"  # the template with its scheduler's part of the story

    cluster: str
    scheduler: str
    workload: Workload
    state: WorkloadState
    finished_as: str | None = None
    since: Time | None
    totals: Totals = Totals()
    causes: list[Cause] = []
    loops: list[Loop] = []
    next_step: str = ""
    needs_action: bool = False
    other_steps: list[str] = []
    asked_about: str | None = None
    as_of: Time | None
    at: Time | None = None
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
    def is_stale(self) -> bool:
        """Whether the job may have changed since `as_of`, because its cluster is no longer being recorded."""
        return self.state not in ("finished", "deleted") and any(note.code == "not-current" for note in self.notes)

    @property
    def is_unconfirmed(self) -> bool:
        """Whether the job may well have changed within a gap, so that `state` is only the last that was recorded."""
        has_doubt = any(note.code in ("state-unconfirmed", "unlisted") for note in self.notes)
        return has_doubt and self.state not in ("finished", "deleted")

    @property
    def leads_with_disruption(self) -> bool:
        """Whether the last thing that stopped it was one, or was an eviction that one led to."""
        if not self.disruptions:
            return False
        last = self.disruptions[-1]
        later = {eviction.time for eviction in self.evictions if eviction.time >= last.time}
        led_to_it = last.aftermath == "evicted" and len(later) == 1 and self.evictions[-1].reason != "Preempted"
        return not later or led_to_it or last.aftermath in ("job-failed", "job-deleted")

    @property
    def latest_disruption(self) -> list[Disruption]:
        """The pods of the disruption that stopped it last. There are none if an eviction did, or may have."""
        if not self.leads_with_disruption or self.evictions_outside_period:
            return []
        return [pod for pod in self.disruptions if pod.incident == self.disruptions[-1].incident]

    def summarise(self) -> str:
        return say("story.summary", self, self.totals.unit)

    def model_post_init(self, context: object, /) -> None:
        """Like the summary, the steps are worded from the other fields, whatever was given."""
        super().model_post_init(context)
        (kind, first), *others = sorted(rows("story.steps", self), key=lambda step: _KINDS_OF_STEP.index(step[0]))
        new = [words for other_kind, words in others if other_kind != "wait" and first not in words]
        worth_telling = [] if kind == "done" else new
        object.__setattr__(self, "next_step", sentence(first))
        object.__setattr__(self, "needs_action", kind not in ("done", "wait"))
        object.__setattr__(self, "other_steps", list(map(sentence, dict.fromkeys(worth_telling))))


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
    """`evictions` and `disruptions` count incidents. With `hasWaitingPods`, it runs, but not all of it does."""

    cluster: str
    workload: Workload
    state: WorkloadState
    created: Time | None
    evictions: int
    evicted_pods: int = 0
    disruptions: int = 0
    has_waiting_pods: bool = False


class Workloads(Answer):
    items: list[ListedWorkload]
    total: int
    next_offset: int | None
    notes: list[Note] = []


class TenantWorkloads(Workloads, ForTenant):
    """A page of one namespace's workloads."""
