"""How many processes are worth running at once."""

import os
import sys


def usable_cores() -> int:
    """A container may be bound to a few of its node's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
