"""A command loads only what it uses, since loading takes longer than most answers."""

import subprocess
import sys

import pytest
from support.cluster import reclaimed

LISTING = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from queuewhy.cli import main; main()"
SERVING = {"fastapi", "kubernetes", "psycopg", "rich", "queuewhy.service"}
WRITING = {"queuewhy.projector.writing", "queuewhy.events.sources", "multiprocessing", "xopen", "yaml"}
ANSWERING = {"pydantic", "jinja2", "queuewhy.explain"}
REVIEWING = {
    "queuewhy.explain.reports",
    "queuewhy.explain.kueue.audit",
    "queuewhy.explain.kueue.whatif",
    "queuewhy.rules.volcano",
}


def loaded(*words):
    command = [sys.executable, "-c", LISTING, *map(str, words)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())


@pytest.fixture
def filled(db):
    return reclaimed().ingest(db)


def test_help_loads_no_library_but_click():
    assert loaded("--help") & {*SERVING, *WRITING, *ANSWERING, "msgspec", "sqlite_utils", "logging"} == set()


def test_ingest_loads_no_answers(filled):
    modules = loaded("ingest", filled.with_suffix(".jsonl"), "--db", filled)
    assert modules & (SERVING | ANSWERING) == set()
    assert "queuewhy.projector.writing" in modules


def test_why_loads_no_writer_and_no_review(filled):
    modules = loaded("why", "llama", "-n", "team-a", "--db", filled)
    assert modules & (SERVING | WRITING | REVIEWING) == set()
    assert modules >= ANSWERING


def test_the_process_that_reads_a_large_file_loads_no_storage_and_no_rules():
    script = "import sys, queuewhy.events.sources.apart as apart; apart.Router(); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert modules & {*SERVING, *ANSWERING, "sqlite_utils", "queuewhy.projector", "queuewhy.rules"} == set()
