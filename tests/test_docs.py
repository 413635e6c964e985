"""The docs are held against the program's own lists, and their samples are run."""

import json
import re
import shlex
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import get_args

import pytest
from queuewhy.cli import main
from queuewhy.events.facts.base import FACT_TYPES
from queuewhy.explain.api import Administrator, Tenant
from queuewhy.explain.evictions import GROUPINGS
from queuewhy.projector.views import VIEWS
from queuewhy.rules.kueue.waiting.barriers import BarrierKind
from queuewhy.rules.kueue.waiting.diagnosis import Cause
from queuewhy.rules.volcano import enqueue, waiting
from queuewhy.service.web import api, pages
from support.commands import run
from support.recordings import new, sample, unpacked

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
DOCS = "\n".join(page.read_text("utf-8") for page in PAGES)
SOAK = new("soak-classical")


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(language, text=DOCS):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def own_fact_types():
    """A test registers a scheduler of its own, whose facts are no part of the product."""
    return [name for name, fact_type in FACT_TYPES.items() if fact_type.__module__.startswith("queuewhy.")]


def finding_codes():
    wording = "".join(path.read_text("utf-8") for path in (ROOT / "templates/wording").rglob("*.j2"))
    return [name.replace("_", "-") for name in re.findall(r"macro (\w+)\(row, count", wording)]


@pytest.mark.parametrize(
    "names",
    [
        own_fact_types(),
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


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_files_that_are_named_exist():
    folders = "benchmarks|cli|deploy|docs|events|explain|projector|rules|service|templates|tests"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", DOCS)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"]({page.relative_to(ROOT)})" not in readme.read_text("utf-8")] == []


def test_the_readmes_sample_is_real(recorded):
    (block,) = blocks("text", text_of("README.md"))
    command, _, shown = block.partition("\n")
    assert is_excerpt(shown, run(*command.split()[2:], "--db", recorded(SOAK)).stdout)


def is_excerpt(shown, printed):
    """A line of `...` stands for lines that are left out."""
    parts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
    return re.fullmatch(r"(?:.*\n)+".join(map(re.escape, parts)), printed) is not None


def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # What the last step has kubectl save from the reader's own cluster.
    Path("kueue.json").write_bytes(unpacked(sample("snapshot-preempted.json")))
    Path("config.yaml").write_bytes((new("in-clusterqueue").folder / "config.yaml").read_bytes())

    def follow(line):
        match shlex.split(line):
            case ["queuewhy", *words]:
                return run(*words).stdout
            case ["export", assignment]:
                monkeypatch.setenv(*assignment.split("="))
            case ["unset", name]:
                monkeypatch.delenv(name)
            case [program, *_]:
                assert program in ("python3", ".", "pip", "kubectl")

    for language, block in re.findall(r"```(\w+)\n(.*?)```", text_of("docs/tutorial.md"), re.DOTALL):
        if language == "sh":
            for line in block.splitlines():
                follow(line)
        else:
            command, _, shown = block.partition("\n")
            printed = follow(command.removeprefix("$ "))
            assert is_excerpt(shown, printed), f"{command}\n{printed}"
    assert {"queuewhy-demo.db", "review.html", "queuewhy.db"} <= {path.name for path in tmp_path.iterdir()}


def test_the_traced_functions_lie_on_the_way_from_a_line_to_an_answer(db):
    traced = re.findall(r"^\| `(\S+\.py)` \| `(\S+)` \|", text_of("docs/architecture.md"), re.MULTILINE)
    watch = new("reclaim-by-lower-priority").folder / "watch.jsonl.xz"
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        run("ingest", watch, "--db", db)
        run("why", "merchant-graph-embedding", "-n", "fraud-detection", "--db", db)
    finally:
        sys.setprofile(None)

    def was_called(path, function):
        return any(code.co_qualname == function and Path(code.co_filename).match(path) for code in called)

    assert traced
    assert [step for step in traced if not was_called(*step)] == []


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


def test_no_method_becomes_public_api_unless_it_is_documented():
    methods = {name for asker in (Tenant, Administrator) for name in dir(asker) if not name.startswith("_")}
    documented = set(re.findall(r"\.(\w+)\(", text_of("docs/programs.md")))
    assert methods - documented <= {"latest", "directory"}  # The pages need these.
