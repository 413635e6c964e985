"""What Kueue would do with a job that was submitted now."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Literal

from ...answers.base import Amount, Part, Workload
from ...answers.previews import Preview
from ...answers.stops import PriorityClass
from .explanations import Exposure
from .pending import TenantPending
from .standing import Unqueued

Doubt = Literal["unmodelled", "queue-unknown", "nodes-unknown", "unqueued", "blocked-preemption"]


class Start(Part):
    """The quota that it would get now. It may start with fewer `pods` than it has.

    `victims` are the namespace's own among those that it would preempt. Of others, it says only that there are some.
    """

    pods: int
    gets: list[Amount]
    victims: list[Workload]
    preempts_others: bool
    reasons: list[str]
    checks: list[str]  # the queue's admission checks


class KueuePreview(Preview):
    """`doubt` says why there is no outcome. With `unqueued`, Kueue would make no Workload for the job.

    The `exposure` of a job that would wait is that which it would have alone in its queue.
    """

    wording = "kueue/preview"

    local_queue: str | None
    priority_class: PriorityClass | None
    time_limit_seconds: int | None
    pending: TenantPending | None = None
    start: Start | None = None
    exposure: Exposure | None = None
    unqueued: Unqueued | None = None
    doubt: Doubt | None = None
    unmodelled: list[str] = []
