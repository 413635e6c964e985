"""Seeded fuzzing of our own readers. Whatever comes in, the answer is a result or a message."""

import json
import random
from contextlib import suppress

import pytest
import yaml
from click.testing import CliRunner
from queuewhy.cli import main
from queuewhy.events import QueuewhyError
from queuewhy.events.quantity import to_amount, to_quantity
from queuewhy.events.sources.kueue.messages import read_preemption, reason_from_message
from queuewhy.events.times import format_time, parse_time
from queuewhy.explain import connect
from queuewhy.explain.periods import read_length, read_time
from queuewhy.rules.kueue.waiting.messages import read_pending
from support.commands import run
from support.recordings import new, volcano

SEEDS = range(12)
ODD = [None, True, -1, 0, 2**63, 10**30, 1e308, "", " ", "-1", "1e999", "9" * 40, "\0", "\ud800", "é‮", [], [[]], {}]
PIECES = [*'0123456789+-.:eE{}[]",/() \n\0', "9" * 30, "Ki", "UID: ", "\ufeff", "٣", "²", "\ud800"]
PREEMPTED = (
    "Preempted to accommodate a workload (UID: a, JobUID: b) due to reclamation within the cohort; "
    "preemptor path: /a/b; preemptee path: /a/c"
)
PENDING = "insufficient unused quota for cpu in flavor a, 2500m more needed. Pending the preemption of 2 workload(s)"


def garbled(text, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 1, 5])
        text = text[:start] + chance.choice([*PIECES, "", text[start:end] * 50]) + text[end:]
    return text


def with_an_odd_value(line, chance):
    def places(value):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "managedFields":
                yield value, key
                yield from places(inner) if isinstance(inner, dict | list) else ()

    holder, key = chance.choice(list(places(record := json.loads(line))))
    holder[key] = chance.choice(ODD)
    return json.dumps(record)


def survives(*words, stdin=None):
    stdin = stdin and stdin.encode(errors="surrogatepass")
    assert CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False).exit_code in (0, 1, 3)


def answers(db, *words):
    """An error message does not do here: what was recorded can be asked about."""
    result = CliRunner().invoke(main, ["--db", str(db), *words], catch_exceptions=False)
    assert result.exit_code in (0, 3), result.output
    assert result.stdout
    return result.stdout


@pytest.mark.parametrize(
    ("read", "sample", "refusal"),
    [
        (lambda text: to_quantity("cpu", to_amount("cpu", text)), "1.5e3", ValueError),
        (lambda text: to_quantity("memory", to_amount("memory", text)), "128Gi", ValueError),
        (lambda text: format_time(parse_time(text)), "2026-03-01T14:00:00.5+02:00", ValueError),
        (lambda text: format_time(read_time(text)), "2026-03-01T14:00:00Z", QueuewhyError),
        (lambda text: (read_time(text), read_length(text)), "1h30m", QueuewhyError),
        (lambda text: (read_preemption(text), reason_from_message(text)), PREEMPTED, ()),
        (read_pending, PENDING, ()),
    ],
)
def test_text_is_read_or_refused(read, sample, refusal):
    chance, understood = random.Random(sample), 0
    for _ in range(3000):
        with suppress(refusal):
            read(garbled(sample, chance))
            understood += 1
    assert understood


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("recording", [new("multi-flavor"), volcano("04")], ids=str)
def test_odd_records_leave_a_log_that_verifies_and_answers(db, recording, seed):
    chance = random.Random(seed)
    spoil = [with_an_odd_value] * 4 + [garbled]
    lines = [chance.choice(spoil)(line, chance) if chance.random() < 0.3 else line for line in recording.lines()]
    survives("ingest", "--db", db, stdin="\n".join(lines))
    run("log", "verify", "--db", db)
    for words in (["evictions"], ["audit"], ["state"], ["lint"], ["whatif"], ["report", "--out", "-"]):
        answers(db, *words)
    with connect(db) as records:
        workloads = [item.workload for item in records.administrator().workloads().items]
    assert workloads
    for workload in workloads:
        for viewer, flags in (("administrator", ["--admin"]), ("tenant", [])):
            question = ["why", "-n", workload.namespace, *flags]
            explanation = json.loads(answers(db, *question, "-o", "json", "--", workload.uid))
            assert (explanation["viewer"], explanation["scheduler"]) == (viewer, recording.scheduler)
            assert explanation["workload"]["name"] == workload.name
            assert explanation["summary"]
            for output in ("text", "html"):
                answers(db, *question, "-o", output, "--", workload.uid)


@pytest.mark.parametrize("seed", SEEDS)
def test_garbled_yaml_and_exports(db, recorded, seed):
    chance, recording = random.Random(seed), new("in-clusterqueue")
    documents = [yaml.safe_dump(json.loads(line)["object"]) for line in recording.lines()[:20]]
    text = "---\n".join(garbled(each, chance) for each in documents)
    survives("ingest", "--db", db, stdin=text)
    survives("lint", "-", stdin=text)
    first = run("log", "export", "--db", recorded(recording)).stdout.splitlines()[0]
    for spoil in (garbled, with_an_odd_value) * 5:
        survives("log", "load", "--db", db.with_name("loaded.db"), stdin=spoil(first, chance))
    run("log", "verify", "--db", db)
