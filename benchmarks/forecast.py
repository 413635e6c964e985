"""Times `why` with its forecast and without, for the job that came last to a cohort with a backlog."""

import json

from processes import generated, in_turns, ingested, ratio, rows

QUEUES, LOAD = 6, 3
WITH = "from queuewhy.cli import main; main()"
WITHOUT = f"""
from queuewhy.explain.kueue import pending
pending.forecast_of = lambda *_: pending.no_forecast("too-little-history")
{WITH}"""
LAST = "SELECT uid, namespace FROM model_workloads WHERE phase = 'waiting' ORDER BY priority, created DESC LIMIT 1"


def measure(folder):
    for backlog, target in ((200, "at most 2"), (5000, None)):
        cut = folder / f"forecast-{backlog}.jsonl"
        with generated(folder, 1, QUEUES, 2 * backlog + 400, LOAD).open() as watch, cut.open("w") as file:
            file.writelines(_until(backlog, watch))
        ingested(cut, db := cut.with_suffix(".db"))
        ((uid, namespace),) = rows(db, LAST)
        commands = [("python", "-c", program, "why", uid, "-n", namespace, "--db", db) for program in (WITH, WITHOUT)]
        cpu_seconds = in_turns(5, *commands, clock="cpu_seconds")
        ratio(f"why with a forecast over without, {backlog:,} waiting", *cpu_seconds, "s", target)


def _until(backlog, lines):
    """The lines until that many workloads wait."""
    waiting = set()
    for line in lines:
        yield line
        workload = json.loads(line)["object"]
        if workload["kind"] == "Workload":
            is_admitted = "admission" in workload.get("status", {})
            (waiting.discard if is_admitted else waiting.add)(workload["metadata"]["uid"])
        if len(waiting) == backlog:
            return
    raise ValueError(f"The backlog never reached {backlog}.")
