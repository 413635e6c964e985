"""Writes the surface of the installed queuewhy to a folder."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from released import surface
from released.parts import PARTS
from released.samples import Samples

folder = Path(sys.argv[1])
folder.mkdir()
with TemporaryDirectory() as scratch:
    samples = Samples(Path(scratch))
    for name, describe in PARTS.items():
        surface.write(folder / f"{name}.txt", surface.collect(describe(samples)))
