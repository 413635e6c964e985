"""A short version of the fault run in `benchmarks/faults/`, and proof that its check can fail."""

import random
from importlib import import_module
from pathlib import Path

import pytest

RETENTION_SECONDS = 5


@pytest.fixture(scope="module")
def faults():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return import_module("faults")


@pytest.fixture(scope="module")
def run(faults, shared_server, pair, tmp_path_factory):
    fleet = faults.Fleet
    # An expired watch begins with a restart of the API server.
    chosen = fleet.backfill, fleet.fail_over, fleet.fill_disk, fleet.expire_watch, fleet.kill_leader_while_it_prunes
    return faults.run(
        tmp_path_factory.mktemp("faults"), shared_server, pair, chosen, random.Random(1), RETENTION_SECONDS
    )


def test_nothing_is_doubled_and_nothing_lost_outside_a_gap(faults, run):
    findings = faults.check(run.writes, run.stored, RETENTION_SECONDS)
    assert (findings.lost, findings.doubled, findings.pruned_early) == ([], [], [])
    assert 0 < findings.in_gaps < findings.seen
    assert any(event.pruned_at for event in run.stored)


def test_the_check_finds_each_way_of_spoiling_that_log(faults, run):
    assert faults.unnoticed_spoilings(run.writes, run.stored, RETENTION_SECONDS) == []
