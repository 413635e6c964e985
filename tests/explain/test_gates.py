"""Feature gates, which a flag may set without the configuration showing it."""

import pytest
from support.commands import ask, read, run
from support.recordings import fault_file

WATCH, CONFIG = (fault_file("newer-kueue-features", name) for name in ("watch", "config"))


def test_a_preemption_under_a_gate_that_nobody_gave_is_not_contradicted(db):
    run("ingest", WATCH, "--scheduler-config", CONFIG, "--scheduler-version", "v0.19.2", "--db", db)
    assert ask(db, "audit")["findings"] == []
    (eviction,) = ask(db, "why", "victim", "-n", "boost")["evictions"]
    assert eviction["verification"]["verdict"] == "reproduced"
    assert eviction["priority"] == {"role": "required", "preemptorWas": "higher", "countsBoosts": True}
    assert "kueue.x-k8s.io/priority-boost" in read(db, "why", "victim", "-n", "boost")


@pytest.mark.parametrize("gates", ["PriorityBoost", "PriorityBoost=maybe", "=true"])
def test_gates_that_cannot_be_read_are_refused(db, gates):
    refusal = run("ingest", WATCH, "--feature-gates", gates, "--db", db, code=1)
    assert "does not set a feature gate" in refusal.stderr
