"""The docs are held against the program's own lists, and their samples are run."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import get_args

import pytest
from queuewhy.cli import main
from queuewhy.events.facts.base import FACT_TYPES
from queuewhy.explain.evictions import GROUPINGS
from queuewhy.projector.views import VIEWS
from queuewhy.rules.kueue.waiting.barriers import BarrierKind
from queuewhy.rules.kueue.waiting.diagnosis import Cause
from queuewhy.rules.volcano import enqueue, waiting
from queuewhy.service.web import api, pages
from support.commands import run
from support.recordings import new, sample, unpacked

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
DOCS = "\n".join(page.read_text("utf-8") for page in PAGES)
SOAK = new("soak-classical")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", DOCS, re.DOTALL)


def finding_codes():
    wording = "".join(path.read_text("utf-8") for path in (ROOT / "templates/wording").rglob("*.j2"))
    return [name.replace("_", "-") for name in re.findall(r"macro (\w+)\(row, count", wording)]


@pytest.mark.parametrize(
    "names",
    [
        FACT_TYPES,
        GROUPINGS,
        get_args(Cause),
        get_args(BarrierKind),
        finding_codes(),
        *map(get_args, (waiting.Cause, waiting.Barrier, enqueue.Rule)),
    ],
)
def test_every_name_is_documented(names):
    assert names
    assert [name for name in names if f"`{name}`" not in DOCS] == []


def test_every_command_is_documented():
    commands = [*main.commands, *(f"log {name}" for name in main.commands["log"].commands)]
    assert [name for name in commands if f"queuewhy {name}" not in DOCS and f"make {name}" not in DOCS] == []


def test_every_route_and_metric_is_documented():
    paths = [route.path.replace(":path", "") for route in (*api.router.routes, *pages.router.routes)]
    metrics = re.findall(r'Measure\(\s*"(\w+)"', (ROOT / "explain/measures.py").read_text("utf-8"))
    names = [*(path for path in paths if not path.startswith(("/sign-", "/page"))), *(f"queuewhy_{m}" for m in metrics)]
    assert metrics
    assert [name for name in names if f"`{name}`" not in DOCS] == []


def test_links_lead_somewhere():
    for page in PAGES:
        targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
        assert [target for target in targets if not (page.parent / target).exists()] == []


def test_sample_output_is_real(recorded):
    (block,) = [each for each in blocks("text") if each.startswith("$ queuewhy")]
    command, _, shown = block.partition("\n")
    assert run(*command.split()[2:], "--db", recorded(SOAK)).stdout == shown


def test_the_published_schema_is_current():
    assert (ROOT / "docs/why.schema.json").read_text("utf-8") == run("schema", "why").stdout


def test_the_python_sample_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("kueue.json").write_bytes(unpacked(sample("snapshot-preempted.json")))
    exec(blocks("python")[0])
    assert "shared-gpu-pool InClusterQueue 1" in capsys.readouterr().out


def test_the_views_are_as_documented(recorded):
    with closing(sqlite3.connect(recorded(SOAK))) as connection:
        for view in VIEWS:
            columns = [column[0] for column in connection.execute(f"SELECT * FROM {view}").description]
            assert ", ".join(f"`{name}`" for name in columns) in DOCS
        queues = {row[0] for row in connection.execute(blocks("sql")[0])}
    assert queues == {each["victim"]["cluster_queue"] for each in SOAK.expected["preemptions"]}


def test_a_hash_is_made_as_documented(recorded):
    e = json.loads(run("log", "export", "--db", recorded(new("multi-victim"))).stdout.splitlines()[1])
    compact = partial(json.dumps, separators=(",", ":"))
    row = [e["cluster"], e["scheduler"], e["subject"], int(e["resourceversion"]), e["ordinal"]]
    row += [int(datetime.fromisoformat(e["time"]).timestamp()), e["timesource"], int(e["reconstructed"])]
    row += [e["type"].removeprefix("queuewhy."), e["typeversion"], compact(e["data"])]
    assert sha256(bytes.fromhex(e["previous"]) + compact(row).encode()).hexdigest() == e["id"]
