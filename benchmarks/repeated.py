"""Repeats a recorded watch, to make a long one of real lines.

python benchmarks/repeated.py TIMES WATCH > watch.jsonl
"""

import json
import re
import sys
import uuid
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path


def repeated(text, times):
    """Each repeat comes later, with fresh UIDs. It begins by deleting all that the last one left."""
    versions = re.findall(r'"resourceVersion":"(\d+)"', text)
    span, left = max(map(int, versions)) + 1000, {}
    for line in text.splitlines():
        uid = json.loads(line)["object"]["metadata"]["uid"]
        left[uid] = line
    left = [line for line in left.values() if '"involvedObject"' not in line and '"type":"DELETED"' not in line[:20]]
    last = max(re.findall(r'"lastTransitionTime":"(.{19})Z', text))
    for number, line in enumerate(left, span - len(left)):
        event = json.loads(line) | {"type": "DELETED"}
        event["object"]["metadata"] |= {"resourceVersion": str(number), "deletionTimestamp": f"{last}Z"}
        text += json.dumps(event, separators=(",", ":")) + "\n"
    for turn in range(times):
        changes = {
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}": lambda old, n=turn: str(uuid.uuid5(uuid.UUID(old), str(n))),
            r'(?<="resourceVersion":")\d+': lambda old, n=turn: str(int(old) + n * span),
            r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": lambda old, n=turn: (
                datetime.fromisoformat(old) + timedelta(hours=n)
            ).isoformat(),
        }
        fresh = text
        for pattern, change in changes.items():
            renewed = cache(change)
            fresh = re.sub(pattern, lambda match, new=renewed: new(match[0]), fresh)
        yield fresh


if __name__ == "__main__":
    sys.stdout.writelines(repeated(Path(sys.argv[2]).read_text(), int(sys.argv[1])))
