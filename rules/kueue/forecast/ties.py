"""Settles what Kueue leaves to chance, in a way that does not depend on what other tenants' queues are called."""

from collections.abc import Sequence

from ..chance import Chance, Option
from ..quota.tree import ResourceNode
from ..snapshot import Snapshot


class NamelessChance(Chance):
    """Queues and cohorts come in the order of their names. Here they go by the lowest UID that holds their quota."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self._by_queue = snapshot.by_queue

    def shuffled(self, options: Sequence[Option]) -> list[Option]:
        return sorted(options, key=self._lowest_uid) if len(options) > 1 else list(options)

    def _lowest_uid(self, option: object) -> str:
        nodes = option.walk() if isinstance(option, ResourceNode) else ()
        return min((uid for node in nodes for uid in self._by_queue.get(node, ())), default="")
