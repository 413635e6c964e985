"""The cluster's own facts."""

from .configuration import Configured
from .values import Amounts


class NodeConfigured(Configured, frozen=True):
    type = "node.configured"
    allocatable: Amounts = {}


class PodPriorityConfigured(Configured, frozen=True):
    type = "pod-priority-class.configured"
    value: int = 0
    is_default: bool = False
