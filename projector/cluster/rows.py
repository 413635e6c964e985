"""What is needed to find one of the cluster's objects. The rest is in its events."""

from typing import NamedTuple

from ..moment import FOREVER
from ..tables import Index, Table


class ObjectRow(NamedTuple):
    uid: str
    kind: str
    namespace: str  # empty for an object of the whole cluster
    name: str
    from_version: int  # of its first sighting
    from_time: int  # its creation, where that is known
    to_version: int = FOREVER  # of its deletion
    to_time: int = FOREVER
    owner_uid: str | None = None
    node: str | None = None
    scheduler: str | None = None  # one that marked it, and the name of its workload there
    workload: str | None = None
    is_troubled: bool = False  # It is a pod that failed, had a container fail, or went before it had ended.
    labels: str | None = None  # a JSON object of those that were recorded


class OccupantRow(NamedTuple):
    """A pod's stay on its node: from its binding, past being told to stop, until it ended or was deleted."""

    uid: str
    node: str
    requests: str  # as JSON
    scheduler: str | None
    by_topology: bool
    is_daemon: bool
    listed: bool  # Its binding was seen only afterwards, so it is older than its resourceVersion.
    from_version: int
    from_time: int
    leaving_version: int = FOREVER
    leaving_time: int = FOREVER
    to_version: int = FOREVER
    to_time: int = FOREVER


OBJECTS = Table(
    "model_cluster_objects",
    ObjectRow,
    key=("uid",),
    indexes=(
        Index("by_name", ("kind", "namespace", "name")),
        Index("by_end", ("kind", "to_time")),
        Index("by_owner", ("owner_uid",), where="owner_uid NOT NULL"),
        Index("by_workload", ("workload",), where="workload NOT NULL"),
        Index("by_node", ("node", "to_time"), where="node NOT NULL"),
        Index("labelled", (), where="labels NOT NULL"),
    ),
)
OCCUPANTS = Table(
    "model_cluster_occupants",
    OccupantRow,
    key=("uid",),
    indexes=(
        Index("by_version", ("to_version",)),
        Index("by_time", ("to_time",)),
        Index("by_node", ("node", "to_version")),
    ),
)


class MentionRow(NamedTuple):
    """A Kubernetes Event about a pod, or an audit entry. Both may know an object by its name alone."""

    uid: str
    resource: str  # `events`, or that of the object which an audit entry is about
    namespace: str
    name: str
    time: int


MENTIONS = Table(
    "model_cluster_mentions", MentionRow, key=("uid",), indexes=(Index("by_name", ("resource", "namespace", "name")),)
)
