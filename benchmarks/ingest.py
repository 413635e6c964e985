"""Compares `queuewhy ingest` with `sqlite-utils insert --nl` on one real recording, as whole processes."""

import compileall
import lzma
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
RECORDING = ROOT / "tests/recordings/kueue-v0.19.2/soak-classical"
BIN = Path(sys.executable).parent
ROUNDS = 7


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    compileall.compile_dir(ROOT, quiet=1, rx=re.compile(r"/\."))  # An installed package is compiled too.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        watch = folder / "watch.jsonl"
        watch.write_bytes(lzma.decompress((RECORDING / "watch.jsonl.xz").read_bytes()))
        scheduler = "--scheduler-config", RECORDING / "config.yaml", "--scheduler-version", "v0.19.2"
        ours, theirs = [], []
        for turn in range(ROUNDS):  # In turns, so that a busy machine slows both.
            ours.append(seconds(BIN / "queuewhy", "ingest", watch, *scheduler, "--db", folder / f"ours-{turn}.db"))
            theirs.append(seconds(BIN / "sqlite-utils", "insert", folder / f"theirs-{turn}.db", "lines", watch, "--nl"))
        size, stored = watch.stat().st_size, sum(path.stat().st_size for path in folder.glob("ours-0.db*"))
    print(f"queuewhy ingest      {median(ours):.2f} s (median of {ROUNDS})")
    print(f"sqlite-utils insert  {median(theirs):.2f} s")
    print(f"speed                {median(theirs) / median(ours):.2f} times as fast (target: 2)")
    print(f"size                 {stored / 1e6:.1f} MB of {size / 1e6:.1f} MB, {stored / size:.1%} (target: 20%)")


if __name__ == "__main__":
    main()
