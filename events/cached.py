"""`cached_property` as Python 3.12 has it.

In 3.11 all instances of a class share one lock for each such property. A request that waits for its turn in the middle
of one would hold up every other request, and the recorder too.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    def cached_property(compute):
        descriptor = functools.cached_property(compute)
        descriptor.lock = nullcontext()
        return descriptor
