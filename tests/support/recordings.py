import json
import lzma
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from queuewhy.events.times import parse_time
from queuewhy.projector import ingest

ROOT = Path(__file__).parents[1] / "recordings"
FORMATS = ROOT / "formats"


def unpacked(path):
    return lzma.decompress(path.read_bytes())


@dataclass(frozen=True)
class Recording:
    version: str
    name: str
    scheduler: str = "kueue"
    within: str = "."

    def __str__(self):
        return f"{self.version}/{self.name}"

    @property
    def folder(self):
        return ROOT / self.within / f"{self.scheduler}-{self.version}" / self.name

    @property
    def is_soak(self):
        return "soak" in self.name

    @cached_property
    def expected(self):
        return json.loads(unpacked(self.folder / "expected.json.xz"))

    def lines(self):
        return unpacked(self.folder / "watch.jsonl.xz").decode().splitlines()

    def lines_as_received(self):
        times = unpacked(self.folder / "received.txt.xz").split()
        return [line for _, line in sorted(zip(times, self.lines(), strict=True), key=lambda pair: pair[0])]

    def ingest(self, db, lines=None, told=True):
        """`lines` stand in for the watch. Without `told`, nothing is said about the scheduler."""
        source = self.folder / "watch.jsonl.xz"
        if lines is not None:
            source = db.with_suffix(".jsonl")
            source.write_text("\n".join(lines) + "\n")
        scheduler = {"scheduler_config": self.folder / "config.yaml", "scheduler_version": self.version}
        done = ingest(db, source, **(scheduler if told else {}))
        assert done.problems == []
        return done

    def lines_before(self, *words):
        """The watch up to the first line that holds all of these."""
        lines = self.lines()
        return lines[: next(n for n, line in enumerate(lines) if all(word in line for word in words))]


ALL = [Recording(path.parent.name.removeprefix("kueue-"), path.name) for path in sorted(ROOT.glob("kueue-*/*"))]
SMALL = [each for each in ALL if not each.is_soak]
SOAKS = [each for each in ALL if each.is_soak]
VOLCANO = [Recording("v1.15.1", path.name, "volcano") for path in sorted(ROOT.glob("volcano-*/*"))]
WITH_PODS = [Recording("v0.19.2", path.name, within="with-pods") for path in sorted(ROOT.glob("with-pods/*/*"))]
NEWEST = Recording("v0.20.0-devel", "soak-partial-admission", within="newest")


def with_pods(name):
    return next(each for each in WITH_PODS if each.name == name)


def fault(name):
    """An input that an earlier release got wrong."""
    return ROOT.parent / "faults" / f"{name}.jsonl.xz"


def fault_file(situation, name):
    """One file of a situation that a user reported, whether or not it is compressed."""
    return next((ROOT.parent / "faults" / situation).glob(f"{name}*"))


def volcano(start):
    return next(each for each in VOLCANO if each.name.startswith(start))


def new(name):
    return next(each for each in ALL if (each.version, each.name) == ("v0.19.2", name))


def old(name):
    return next(each for each in ALL if (each.version, each.name) == ("v0.10.1", name))


def sample(name):
    """One file of `formats`."""
    return next(FORMATS.glob(f"{name}.?z"))


def edited(lines, change):
    """Calls `change` on each object, which it may alter."""
    events = [json.loads(line) for line in lines]
    for event in events:
        change(event["object"])
    return [json.dumps(event) for event in events]


_TIME = re.compile(r'(?:Time|time|creationTimestamp|startedAt|finishedAt)": ?"(\d{4}-[\d-]{5}T[\d:]{8})')


def written_at(line):
    """The latest time that a line says has passed."""
    return parse_time(max(_TIME.findall(line)))


def in_source_order(lines):
    return sorted(lines, key=lambda line: int(json.loads(line)["object"]["metadata"]["resourceVersion"]))


def until(lines, time):
    """What a watch would hold that had ended with that second. Events are dated by their writers, and not in order."""
    kept = []
    for line in in_source_order(lines):
        if written_at(line) <= time:
            kept.append(line)
        elif json.loads(line)["object"]["kind"] != "Event":
            break
    return kept
