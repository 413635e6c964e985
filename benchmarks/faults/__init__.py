"""Puts the service through seeded faults, beside a real API server and PostgreSQL, and checks what it recorded.

QUEUEWHY_BENCHMARK_SEED=1 python benchmarks/run.py faults

The seed fixes the faults, their order and the driver's jobs. The moment at which a fault strikes is up to the machine.
"""

import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.apiserver import ApiServer
from support.commands import ask
from support.postgres import Pair, programs_on_path
from support.processes import eventually

from .driver import Driver
from .fleet import Fleet
from .ledger import Stored, Write, check, unnoticed_spoilings

FAULTS = {
    Fleet.kill_leader: 30,
    Fleet.kill_follower: 15,
    Fleet.lose_local_copy: 10,
    Fleet.restart_api_server: 10,
    Fleet.expire_watch: 20,
    Fleet.fail_over: 25,
    Fleet.fail_over_and_lose_the_tail: 10,
    Fleet.crash_postgresql: 15,
    Fleet.fill_disk: 25,
    Fleet.kill_leader_while_it_prunes: 15,
    Fleet.fail_over_after_a_pruning: 15,
    Fleet.backfill: 10,
}
RETENTION_SECONDS = 30
OVERLAPPING = 0.25  # the share of faults that strike before recording has resumed after the last


class Run(NamedTuple):
    writes: list[Write]
    stored: list[Stored]
    recoveries: list[float]  # seconds from the end of a fault until a later write had reached the replica


def run(folder, server, pair, faults, chance, retention=RETENTION_SECONDS, tell=lambda line: None):
    """Fails if recording does not resume by itself, if the chain breaks, or if the copies end up different."""
    with ExitStack() as stack:
        server.install()
        driver = Driver(server, random.Random(chance.random()))
        fleet = Fleet(folder, server, pair, driver, chance, retention)
        for service in fleet.services:
            stack.enter_context(service)
        for service in fleet.services:
            service.ready()
        fleet.keep_pruned()
        driving = stack.enter_context(ThreadPoolExecutor(1)).submit(driver.run)
        stack.callback(driving.result)
        stack.callback(driver.done.set)
        eventually(lambda: driver.writes)
        recoveries = []
        for number, fault in enumerate(faults, start=1):
            tell(f"{time.strftime('%H:%M:%S', time.gmtime())} {number:3} {fault.__name__}")
            fault(fleet)
            if chance.random() >= OVERLAPPING:
                start = time.monotonic()
                fleet.recover()
                recoveries.append(time.monotonic() - start)
        driver.done.set()
        driving.result()
        fleet.catch_up()
        eventually(lambda: _agree(fleet.services, pair.address, folder))
        return Run(driver.writes, fleet.stored(), recoveries)


def _agree(services, address, folder):
    """Each copy has the log's chain, and the evictions that a new copy works out from it."""
    new = folder / "new.db"
    verified = ask(new, "log", "verify", "--log", address)
    evictions = ask(new, "evictions", "--log", address)["items"]
    return all(
        ask(service.db, "log", "verify") == verified and ask(service.db, "evictions")["items"] == evictions
        for service in services
    )


def measure(folder):
    seed = int(os.environ.get("QUEUEWHY_BENCHMARK_SEED", "1"))
    chance, start = random.Random(seed), time.monotonic()
    faults = list(Counter(FAULTS).elements())
    chance.shuffle(faults)
    programs = Path(shutil.which("initdb", path=programs_on_path())).resolve().parent
    with tempfile.TemporaryDirectory(dir=folder) as name, ApiServer(Path(name)) as server, Pair(programs) as pair:
        writes, stored, recoveries = run(Path(name), server, pair, faults, chance, tell=partial(print, flush=True))
    findings = check(writes, stored, RETENTION_SECONDS)
    recoveries.sort()
    print(f"faults      {len(faults)} with seed {seed}, in {(time.monotonic() - start) / 60:.0f} minutes")
    print(f"resumed     after a median of {recoveries[len(recoveries) // 2]:.1f} s, and at most {recoveries[-1]:.0f} s")
    print(f"writes      {len(writes):,}: {findings.seen:,} seen, and {findings.in_gaps:,} within a recorded gap")
    print(f"pruned      {sum(bool(event.pruned_at) for event in stored):,} of {len(stored):,} events")
    print(f"lost {len(findings.lost)}, doubled {len(findings.doubled)}, pruned early {len(findings.pruned_early)}")
    for wrong in (*findings.lost, *findings.doubled, *findings.pruned_early):
        print(wrong)
    if not findings.ok:
        sys.exit(1)
    unnoticed = unnoticed_spoilings(writes, stored, RETENTION_SECONDS)
    print(f"spoiled on purpose, and not found by the check: {', '.join(unnoticed) or 'nothing'}")
    if unnoticed:
        sys.exit(1)
