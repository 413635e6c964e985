"""Runs whole processes, and measures them."""

import compileall
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
IMPORTS = "python", "-c", "import click, jinja2, pydantic, sqlite_utils"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def compile_sources():
    """An installed package is compiled too."""
    compileall.compile_dir(ROOT, quiet=1, rx=re.compile(r"/\."))


def cost(program, *words, exit_codes=(0,)):
    start = time.perf_counter()
    with subprocess.Popen([BIN / program, *map(str, words)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in exit_codes, (program, *words)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def in_turns(rounds, *commands, scratch=None, clock="seconds"):
    """The median seconds of each. They take turns, so that a busy machine slows all."""

    def once(command):
        if scratch:
            _remove(scratch)
        return getattr(cost(*command), clock)

    return [median(timings) for timings in zip(*([*map(once, commands)] for _ in range(rounds)), strict=True)]


def ratio(what, above, below, unit, target=None):
    aim = f" (target: {target})" if target else ""
    print(f"{what:52}{above:8.2f} /{below:8.2f} {unit:2} = {above / below:5.2f}{aim}", flush=True)


def rows(db, query):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(query).fetchall()


def count(db, table):
    return rows(db, f"SELECT count(*) FROM {table}")[0][0]


def generated(folder, *shape, script="generator", files=()):
    """A watch stream. A process of its own makes it, so that its memory counts for nobody else."""
    path = folder / f"{'-'.join(map(str, [script, *shape, *(Path(file).name for file in files)]))}.jsonl"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            subprocess.run(
                [sys.executable, ROOT / f"benchmarks/{script}.py", *map(str, shape), *files], stdout=file, check=True
            )
        path.with_suffix(".part").rename(path)
    return path


def ingested(watch, db):
    _remove(db)
    return cost("queuewhy", "ingest", watch, "--scheduler-version", "v0.19.2", "--db", db)


def _remove(db):
    for file in db.parent.glob(f"{db.name}*"):
        file.unlink()
