"""The tables that only Volcano needs, since it handles single pods."""

from typing import NamedTuple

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
    waited_from: int  # resourceVersions
    waited_until: int
    node: str | None
    is_leaving: bool
    gone_at: int  # when it ceased to take up room there


class NominationRow(NamedTuple):
    uid: str  # of the pod
    version: int
    time: int
    node: str


MEMBERS = Table("model_volcano_members", MemberRow, key=("key", "uid"))
POD_ROWS = Table(
    "model_volcano_pods",
    PodRow,
    key=("uid",),
    indexes=(
        Index("by_group", ("group_uid",)),
        Index("by_name", ("name",)),
        Index("on_nodes", ("gone_at",), where="node NOT NULL"),
    ),
)
NOMINATIONS = Table(
    "model_volcano_nominations", NominationRow, key=("uid", "version"), indexes=(Index("by_node", ("node", "time")),)
)
TABLES = MEMBERS, POD_ROWS, NOMINATIONS
