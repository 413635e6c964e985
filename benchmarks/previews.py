"""Previews each Workload of a real recording just before it arrived, and counts how often Kueue then did as foretold.

python benchmarks/previews.py VERSION EVERY FOLDER...

A folder holds a `watch.jsonl.*` and Kueue's `config.yaml`. With an EVERY of 3, every third Workload is previewed.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from queuewhy.explain.kueue import pending
from xopen import xopen

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.arrivals import arrivals

# A forecast would take most of the time, and has no bearing on the outcome.
pending.forecast_of = lambda *_: pending.no_forecast("too-little-history")


def measure(version, every, folder):
    with xopen(next(folder.glob("watch.jsonl*"))) as watch, tempfile.TemporaryDirectory() as scratch:
        scheduler = {"scheduler_config": folder / "config.yaml", "scheduler_version": version}
        found = list(arrivals(watch.read().splitlines(), Path(scratch) / "previews.db", every, **scheduler))
    silent = sum(arrival.preview.outcome is None for arrival in found)
    right = sum(arrival.is_foretold for arrival in found)
    print(f"{folder.name}: {len(found)} previews, {right} right, {silent} with no outcome", flush=True)
    undisturbed = [arrival.is_foretold for arrival in found if not arrival.has_changed]
    print(f"  {sum(undisturbed)} right of the {len(undisturbed)} that Kueue came to before any quota changed hands")
    wrong = [arrival for arrival in found if arrival.preview.outcome and not arrival.is_foretold]
    kinds = Counter((arrival.preview.outcome, arrival.kueue_did, arrival.has_changed) for arrival in wrong)
    for (said, did, has_changed), count in kinds.most_common():
        print(f"  {count} said {said}, and it {did}{', after others took or gave up quota' * has_changed}")


if __name__ == "__main__":
    for name in sys.argv[3:]:
        measure(sys.argv[1], int(sys.argv[2]), Path(name))
