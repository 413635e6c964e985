"""The nodes of a moment, for topology-aware scheduling."""

from ...events.facts.cluster import PodJoined, TopologyConfigured
from ...rules.kueue.topology.domains import Nodes
from ...rules.nodes import Node
from ..history import History
from ..moment import Moment


def recorded_nodes(history: History, moment: Moment) -> Nodes:
    cluster = history.cluster_objects

    def read() -> list[Node]:
        """Without their pods the nodes would seem emptier than they were. A later list lacks those that had gone."""
        version = cluster.nodes_known_from(moment.time)
        known_from = version if moment.axis == "version" else history.log.clock(history.stream, version)
        is_known = known_from <= moment.point and PodJoined.kind not in cluster.unrecorded_kinds()
        return cluster.nodes(moment) if is_known else []

    topologies = (recorded.state.get(TopologyConfigured) for recorded in cluster.objects(TopologyConfigured, moment))
    return Nodes({topology.name: topology.levels for topology in topologies if topology}, read)
