"""A pipe cannot be read again, so what came through it is stored at once, however the command ends."""

import json
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from click.testing import CliRunner
from queuewhy.cli import main
from support.cluster import reclaimed
from support.commands import COMMAND, ask
from support.processes import eventually


@contextmanager
def piped(db):
    command = [*COMMAND, "ingest", "--db", db]
    as_from_a_terminal = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, preexec_fn=as_from_a_terminal) as process:
        try:
            yield process
        finally:
            process.kill()


def send(process, lines):
    process.stdin.write("".join(f"{line}\n" for line in lines))
    process.stdin.flush()


def state_of(db, job, team):
    result = CliRunner().invoke(main, ["why", job, "-n", team, "--db", str(db), "-o", "json"])
    return None if result.exit_code else json.loads(result.stdout)["state"]


@pytest.mark.parametrize("indent", [None, 4], ids=["lines", "as kubectl prints them"])
def test_a_burst_is_committed_when_the_pipe_falls_silent(db, indent):
    lines = [json.dumps(json.loads(line), indent=indent) for line in reclaimed().lines]
    with piped(db) as process:
        send(process, lines[:7])
        eventually(lambda: state_of(db, "llama", "team-a") == "running")
        send(process, lines[7:])
        eventually(lambda: state_of(db, "owner", "team-b") == "running")
    assert ask(db, "log", "verify") == ask(reclaimed().ingest(db.with_name("file.db")), "log", "verify")


def test_a_tenant_that_is_erased_while_the_pipe_is_silent_stays_erased(db):
    lines = reclaimed().lines
    with piped(db) as process:
        send(process, lines[:7])
        eventually(lambda: state_of(db, "llama", "team-a"))
        ask(db, "log", "erase", "-n", "team-a", "--yes")
        send(process, lines[7:])
        eventually(lambda: state_of(db, "owner", "team-b") == "running")
    assert state_of(db, "llama", "team-a") is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_loses_not_even_what_is_still_in_the_pipe(db, number):
    lines = reclaimed().lines
    with piped(db) as process:
        send(process, lines[:7])
        eventually(lambda: state_of(db, "llama", "team-a"))
        process.send_signal(signal.SIGSTOP)
        send(process, lines[7:])
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert state_of(db, "owner", "team-b") == "running"
