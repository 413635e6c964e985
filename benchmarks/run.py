"""Runs the benchmarks, or those that are named, and prints ratios measured in this one run.

python benchmarks/run.py [--keep FOLDER] [NAME...]
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from processes import compile_sources

NAMES = (
    "ingest",
    "scale",
    "shapes",
    "lists",
    "history",
    "topology",
    "whatif",
    "forecast",
    "report",
    "service",
    "pods",
    "upkeep",
    "faults",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the generated streams here, for the next run.")
given = parser.parse_args()
compile_sources()
with tempfile.TemporaryDirectory() as scratch:
    for name in given.names or NAMES:
        importlib.import_module(name).measure(given.keep or Path(scratch))
