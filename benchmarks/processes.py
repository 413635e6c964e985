"""Runs whole processes, and measures them."""

import compileall
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def compile_sources():
    """An installed package is compiled too."""
    compileall.compile_dir(ROOT, quiet=1, rx=re.compile(r"/\."))


def cost(program, *words):
    start = time.perf_counter()
    with subprocess.Popen([BIN / program, *map(str, words)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (program, *words)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def in_turns(rounds, *commands):
    """The median seconds of each, given the round's number. They take turns, so that a busy machine slows all."""
    taken = [[cost(*command(turn)).seconds for command in commands] for turn in range(rounds)]
    return [median(each) for each in zip(*taken, strict=True)]


def generated(folder, *shape):
    """A watch stream. A process of its own makes it, so that its memory counts for nobody else."""
    path = folder / f"{'-'.join(map(str, shape))}.jsonl"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            subprocess.run(
                [sys.executable, ROOT / "benchmarks/generator.py", *map(str, shape)], stdout=file, check=True
            )
        path.with_suffix(".part").rename(path)
    return path


def ingested(watch, db):
    for each in db.parent.glob(f"{db.name}*"):
        each.unlink()
    return cost("queuewhy", "ingest", watch, "--scheduler-version", "v0.19.2", "--db", db)
