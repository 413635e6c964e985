"""The tables that only Volcano needs, since it handles single pods."""

from typing import NamedTuple

from ..moment import FOREVER
from ..tables import Index, Table


class MemberRow(NamedTuple):
    """A PodGroup or a pod, under the namespace and name by which pods refer to their group."""

    key: str
    uid: str


class PodRow(NamedTuple):
    uid: str
    group_uid: str
    name: str
    spec: str  # a `PodSpecified`, as JSON
    left_pending: str  # a `PodLeftPending`, as JSON
    constraints: str  # a `PodConstrained`, as JSON
    waited_from: int  # resourceVersions
    waited_until: int


class PipelinedRow(NamedTuple):
    """A time for which a pod was promised room that other pods had yet to leave. Volcano calls it Pipelined."""

    uid: str  # of the pod
    from_version: int
    from_time: int
    node: str | None  # where, if that was its nominated node
    nominated_at: int
    to_version: int = FOREVER
    withdrawn_at: int = FOREVER  # when Volcano said something else of it, if that time is exact


MEMBERS = Table("model_volcano_members", MemberRow, key=("key", "uid"))
POD_ROWS = Table(
    "model_volcano_pods",
    PodRow,
    key=("uid",),
    indexes=(
        Index("by_group", ("group_uid",)),
        Index("by_name", ("name",)),
    ),
)
PIPELINED = Table(
    "model_volcano_pipelined",
    PipelinedRow,
    key=("uid", "from_version"),
    indexes=(Index("by_node", ("node", "to_version"), where="node NOT NULL"),),
)
TABLES = MEMBERS, POD_ROWS, PIPELINED
