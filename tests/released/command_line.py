"""Describes the commands: what they take, how they exit, and what they print beside answers."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import distribution

import click
from click.testing import CliRunner
from queuewhy.cli import main
from queuewhy.cli.kubectl import why
from support.commands import ask, run
from support.recordings import new

from released.answers import keys
from released.surface import in_order

EXITS = [
    "--version",
    "state",
    "audit",
    "lint",
    "log verify",
    "why nobody -n nowhere",
    "state --cluster nowhere",
    "ingest no-such-file",
    "ingest -",
    "why",
    "state --no-such-flag",
    "evictions --since never",
    "log verify --head 00",
]


def commands(samples):
    for script in distribution("queuewhy").entry_points.select(group="console_scripts"):
        assert callable(script.load())
        yield script.name, []
    yield from _command("queuewhy", main, None)
    yield from _command("kubectl-why", why, None)


def _command(name, command, parent):
    context = click.Context(command, parent, **command.context_settings)
    yield name, []
    parameters = command.get_params(context)
    for parameter in parameters:
        if isinstance(parameter, click.Option):
            for flag in parameter.opts + parameter.secondary_opts:
                yield f"{name} {flag}", _traits(parameter)
    arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield f"{name} ${position}", _traits(argument)
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from _command(f"{name} {word}", command.get_command(context, word), context)


def _traits(parameter):
    info = parameter.to_info_dict()
    value_type = info["type"]
    traits = [json.dumps(choice) for choice in value_type.get("choices", [])] or [value_type["param_type"].lower()]
    traits += [f"{end}={value_type[end]}" for end in ("min", "max") if value_type.get(end) is not None]
    traits.append("required" if info["required"] else f"default={info['default']}")
    if info["envvar"]:
        traits.append(f"env={info['envvar']}")
    if info["multiple"] or info["nargs"] == -1:
        traits.append("repeats")
    return traits


def exit_codes(samples):
    faulty = samples.folder / "faulty.db"
    new("preemption-cycle").ingest(faulty)
    misconfigured = samples.folder / "misconfigured.db"
    new("pending-misconfigured").ingest(misconfigured)
    cases = [(line, line, samples.db) for line in EXITS]
    cases.append(("audit, of a preemption loop", "audit", faulty))
    cases.append(("lint, of misconfigured queues", "lint", misconfigured))
    cases.append(("state, with no database", "state", samples.folder / "absent.db"))
    for subject, line, db in cases:
        result = CliRunner().invoke(main, ["--db", str(db), *line.split()], input="{ cut", catch_exceptions=False)
        yield subject, [str(result.exit_code)]


def results(samples):
    db, export = samples.folder / "results.db", samples.folder / "export.jsonl"
    yield from keys("ingest", ask(db, "ingest", samples.recording.folder / "watch.jsonl.xz"))
    run("log", "export", export, "--db", db)
    for line in export.read_text().splitlines():
        yield "log export", json.loads(line)
    yield from keys("log load", ask(samples.folder / "loaded.db", "log", "load", export))
    yield from keys("log rebuild", ask(db, "log", "rebuild"))
    yield from keys("log backup", ask(db, "log", "backup", samples.folder / "backup.db"))
    yield from keys("log verify", ask(_damaged(samples.folder / "backup.db"), "log", "verify", code=3))
    yield from keys("log verify", ask(db, "log", "verify"))
    yield "log prune", ask(db, "log", "prune", "--before", "2100-01-01")
    for line in ("evictions", "stats", "stats --by queue,preempting-queue,day", "stats --usage"):
        header = run(*line.split(), "-o", "csv", "--db", samples.db).stdout.splitlines()[0].split(",")
        # The columns for each resource come last, and depend on the cluster.
        fixed = [column for column in header if ":" not in column]
        yield f"{line} -o csv", in_order(fixed) + header[len(fixed) :]


def _damaged(db):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DROP TRIGGER events_no_update")
        connection.execute("UPDATE events SET time = time + 1 WHERE position = 2")
    return db
