"""How much one record, folder or archive may hold. Kubernetes itself stores no object over about 1.5 MiB."""

import re
from itertools import accumulate

MAX_RECORD = 8 * 1024 * 1024  # characters; each item of a list is a record of its own
MAX_DEPTH = 256
MAX_YAML_NODES = 500_000  # after aliases are expanded
MAX_FILES = 100_000  # in one folder or archive
# An archive may unpack to this many bytes, or to this many times its own size.
FREELY_UNPACKED, MAX_UNPACKING_RATIO = 100 * 1024 * 1024, 500

TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD // 1024**2} MiB"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_NODES = f"the record, with its aliases expanded, passes the limit of {MAX_YAML_NODES:,} YAML nodes"
TOO_MANY_FILES = f"holds more than the limit of {MAX_FILES:,} files"
UNPACKS_TOO_FAR = f"unpacks to more than the limit of {MAX_UNPACKING_RATIO} times its size"

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', re.DOTALL)


def is_too_deep(json_text: str) -> bool:
    if json_text.count("{") + json_text.count("[") <= MAX_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", json_text))
    return any(depth > MAX_DEPTH for depth in accumulate(steps))
