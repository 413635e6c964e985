"""What the questions, reports and renderers need of each scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from sqlite_utils import Database

from ..events.event import Stream
from ..events.facts.configuration import Configured, SchedulerConfigured
from ..projector.history import Judged
from ..projector.rows import WorkloadRow
from ..projector.usage import QueueUsage
from ..rules.terms import Progress
from .answers.evictions import Explained
from .answers.explanations import Explanation
from .answers.findings import Finding, Lint
from .answers.queues import QueueState, Scheduler
from .periods import Period
from .render.sections import Section
from .render.tables import Table
from .viewer import OwnHistory, Viewer
from .whatif.proposal import Proposal

if TYPE_CHECKING:  # Other questions should not pay for loading these.
    from .whatif.comparison import Trial


class Explainer(ABC, Generic[OwnHistory]):
    explanations: ClassVar[tuple[type[Explanation], ...]]  # the tenant's type, and the administrator's
    history: OwnHistory

    @abstractmethod
    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None: ...

    def viewer(self, namespace: str | None) -> Viewer[OwnHistory]:
        return Viewer(self.history, namespace)

    @abstractmethod
    def why(self, row: WorkloadRow, namespace: str | None, checkpoint: int | None, period: Period) -> Explanation:
        """For the tenant of `namespace`, or an administrator. Only the evictions of the `period` are explained."""

    @abstractmethod
    def explained(
        self, chosen: list[Judged], among: list[Judged], namespace: str | None, checkpoint: int | None
    ) -> Sequence[Explained]:
        """Some evictions in depth, each incident once."""

    @abstractmethod
    def state(self, at: int | None) -> tuple[Scheduler, list[QueueState]]:
        """With None, the present."""

    @abstractmethod
    def findings_on_evictions(self, judged: list[Judged]) -> Iterable[Finding]: ...

    @abstractmethod
    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        """The first queue of each one's evidence is the one that it is about."""

    @abstractmethod
    def lint(self, told: SchedulerConfigured | None) -> Lint:
        """What is `told` of the scheduler overrides what was recorded."""

    @abstractmethod
    def whatif(self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress) -> "Trial":
        """Of the seconds from `start` to `end`, both included."""

    @staticmethod
    @abstractmethod
    def lint_manifests(specs: Iterable[Configured], told: SchedulerConfigured | None) -> Lint: ...

    @staticmethod
    @abstractmethod
    def sections(answer: Any) -> list[Section]:
        """Of one of its explanations. The first one's lead is the answer's summary."""

    @staticmethod
    @abstractmethod
    def incident(eviction: Any) -> Section: ...

    @staticmethod
    @abstractmethod
    def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table: ...
