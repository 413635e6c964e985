"""A LocalQueue goes with its namespace, even where the recording missed that.

Otherwise it would lead the next namespace of that name into the former team's ClusterQueue.
"""

from collections.abc import Iterable

from ...events.event import read_fact, write_fact
from ...events.facts.base import Deleted
from ...events.facts.kueue.queues import LocalQueueConfigured
from ..cluster.rows import ObjectRow
from ..rows import SettingRow


def with_implied_deletions(rows: list[SettingRow], namespaces: Iterable[ObjectRow]) -> list[SettingRow]:
    """Adds a deletion for each LocalQueue that is older than the latest namespace of its namespace's name."""
    latest = {namespace.name: namespace for namespace in namespaces}
    last_rows = {row.uid: row for row in rows if row.type in (LocalQueueConfigured.type, Deleted.type)}
    deletions: list[SettingRow] = []
    for row in last_rows.values() if latest else ():
        fact = read_fact(row.type, row.type_version, row.data)
        successor = latest.get(fact.namespace) if isinstance(fact, LocalQueueConfigured) else None
        if successor and row.time < successor.from_time and row.version < successor.from_version:
            deleted = write_fact(Deleted())
            deletions.append(SettingRow(row.uid, successor.from_version, 0, successor.from_time, True, *deleted))
    return sorted(rows + deletions, key=lambda row: row.version)
