"""The answers behind the reports."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from pydantic import InstanceOf, SerializeAsAny

from ..formats import TimeUnit, time_unit
from .base import AlwaysNull, Answer, ForTenant, Note, Part, Time, Workload
from .evictions import AdminExplained, StatsRow
from .explanations import AdminExplanation, TenantExplanation
from .findings import Audit, Finding
from .queues import OwnQueue, QueueHours, QueueState, Scheduler
from .showback import Showback
from .stops import Cause, Totals


class Interval(Part):
    since: Time
    until: Time


class Omission(Part):
    """A list that was cut to keep the page readable."""

    shown: int
    total: int


class Bucket(Interval):
    counts: dict[str, int]


class ReasonRow(StatsRow):
    """A count of evictions that is grouped by reason at most, and so can name no queue, cohort or namespace."""

    queue: AlwaysNull = None
    preempting_queue: AlwaysNull = None
    cohort: AlwaysNull = None
    namespace: AlwaysNull = None


class Tally(Part):
    """Some evictions, or disruptions: in all, by reason, and by reason over time. A cause stands for a reason."""

    total: ReasonRow
    by_reason: list[ReasonRow]
    over_time: list[Bucket]


class MatrixCell(StatsRow):
    inferred: int  # how many of its preemptors the scheduler did not name


class Matrix(Part):
    """A cell's queue is null for all that are not listed, and for those that are unknown.

    `caused` and `suffered` are the totals of the `preempting` and the `preempted` queues, in their order.
    """

    preempting: list[str | None]
    preempted: list[str | None]
    cells: list[MatrixCell]
    caused: list[MatrixCell]
    suffered: list[MatrixCell]
    total: MatrixCell
    counts_pods: bool


class Waits(Part):
    """The jobs that wait when the recording ends. The worst are explained: first those that can `never` start.

    `unexplained_never` counts further ones that, by a quick check, cannot start either.
    """

    as_of: Time | None
    total: int
    never: list[SerializeAsAny[InstanceOf[AdminExplanation]]]  # of the scheduler's own subclass
    others: list[SerializeAsAny[InstanceOf[AdminExplanation]]]
    unexplained_never: int


class Level(Part):
    """What holds from `time` on, in cores, GiB or pieces. `ceiling` and `kept` follow from the limits."""

    time: Time
    used: float
    peak: float | None
    nominal: float
    ceiling: float | None
    kept: float | None


class UseOverTime(Part):
    """With `is_mean`, a level's `used` is the mean of its stretch of time, and it has a `peak`."""

    queue: str
    flavor: str
    resource: str
    levels: list[Level]
    is_mean: bool
    preemptions: list[Bucket]
    edits: list[Time]


class LargestRequest(Part):
    """The most that is idle in one of the `domains` of a level, in all and on nodes that are wholly idle.

    A null `level` stands for a job that may go anywhere.
    """

    level: str | None
    domains: int
    largest: float
    in_whole_nodes: float | None


class Fragmentation(Part):
    """One resource on the usable nodes of a flavor with a topology, in cores, GiB or pieces."""

    flavor: str
    resource: str
    total: float
    idle: float
    levels: list[LargestRequest]


class Report(Answer):
    """`recorded` is the part of the period that was recorded, and `coverage` its fraction."""

    cluster: str
    since: Time | None
    until: Time | None
    recorded: Interval | None
    coverage: float
    checkpoint_seconds: int | None
    preemptions: Tally
    other_evictions: Tally
    disruptions: Tally
    gaps: list[Interval]
    omitted: dict[str, Omission]
    notes: list[Note]


class AdminReport(Report):
    """`before` is the preemptions of the period before, if all of that was recorded.

    `caused` is those of other queues' workloads, in the report on one queue.
    """

    queue: str | None
    cohort: str | None
    scheduler: Scheduler
    preemption_incidents: int | None  # where the preemptions are those of single pods
    before: StatsRow | None
    caused: StatsRow | None
    audit: Audit
    lint: list[Finding]  # on the queues as they are when the recording ends
    waits: Waits
    showback: list[Showback]  # by namespace and queue, and then by each recorded label
    matrix: Matrix
    tree: list[QueueState]
    use: list[UseOverTime]
    usage: list[QueueHours]
    fragmentation: list[Fragmentation] = []  # at the end of the period
    incidents: list[SerializeAsAny[InstanceOf[AdminExplained]]]  # of the scheduler's own subclass

    @property
    def unit(self) -> TimeUnit:
        """That of the loss which the page leads with."""
        lost = self.preemptions.total.lost or self.other_evictions.total.lost or self.disruptions.total.lost
        return time_unit(lost[0].hours if lost else 0)


class RankedJob(Part):
    """What stopped one job in a report's period."""

    workload: Workload
    totals: Totals
    causes: list[Cause]


class TenantOverview(ForTenant):
    """The jobs that wait, and those that were stopped `since` then. The lists are cut, and have no job twice."""

    since: Time
    as_of: Time | None
    is_live: bool = False
    waiting: list[SerializeAsAny[InstanceOf[TenantExplanation]]]  # of the scheduler's own subclass
    waiting_total: int
    stopped: list[SerializeAsAny[InstanceOf[TenantExplanation]]]
    stopped_total: int
    queues: list[OwnQueue]
    notes: list[Note]

    @property
    def lists(self) -> list[tuple[str, list[TenantExplanation], int]]:
        """Each with its title, and how many jobs it leaves out."""
        listed = len(self.stopped) + sum(bool(job.causes) for job in self.waiting)
        return [
            ("Waiting", self.waiting, self.waiting_total - len(self.waiting)),
            ("Interrupted", self.stopped, max(0, self.stopped_total - listed)),
        ]

    @property
    def unit(self) -> TimeUnit:
        """That of the greatest loss."""
        return min(
            (job.totals.unit for job in (*self.waiting, *self.stopped)), key=lambda unit: unit[1], default=time_unit(0)
        )


class TenantReport(Report, ForTenant):
    """One namespace's jobs over a period. `totals` and `causes` count incidents, where the tallies may count pods.

    `ranking` has those of the `jobs` that were stopped, wait or need something done, with the greatest loss first.
    """

    totals: Totals = Totals()
    causes: list[Cause] = []
    stopped: int = 0
    ranking: list[RankedJob] = []
    queues: list[OwnQueue] = []
    waiting: int
    jobs: list[SerializeAsAny[InstanceOf[TenantExplanation]]]  # of the scheduler's own subclass
