"""The expected words come from the README of each recording, and from the scheduler's log."""

import pytest
from support.commands import ask, read
from support.recordings import volcano


@pytest.mark.parametrize(
    ("name", "job", "wanted", "never"),
    [
        (
            "01-",
            "stormwatch/monsoon-ensemble",
            ["within what its queue is guaranteed", "40 CPUs in the queue science", "can push no other out"],
            "genomics",
        ),
        ("01-", "helixlab/karyotype-qc", ["its queue genomics does not have enough CPUs"], "within what its queue"),
        (
            "02",
            "stormwatch/monsoon-ensemble",
            ["within what its queue is entitled to", "use more than they are entitled to"],
            "within what its queue is guaranteed",
        ),
        (
            "04",
            "ledgerline/backtest-sweep",
            ["lost 2 pods", "higher priority in the same queue", "lost pods twice"],
            "reclaim",
        ),
        (
            "05-",
            "pixelbarn/oceanfoam-shot31",
            ["held 40 CPUs; it is entitled to 16", "was lower than this one's", "fell below its minimum"],
            "higher priority",
        ),
        (
            "05b",
            "atlasgrid/tilebake-europe",
            ["gang plugin", "held 12 CPUs", "below its guarantee"],
            "more than it is entitled to",
        ),
        (
            "07a",
            "retainiq/cohort-survival",
            ["stopped-at-allocate", "12 CPUs in the queue churn"],
            "has not been let in",
        ),
        ("07a", "invoicery/yearend-rollup", ["never will be as it is"], "not yet"),
        ("07a", "tinkerden/hugegrid-trial", ["gang-cannot-fit"], "not yet"),
        ("07b", "pipewright/ledger-dedupe", ["etl is not open"], "enough"),
        ("07c", "quarkyard/lattice-qcd", ["even if they were empty"], "has not been let in"),
        ("07c", "plasmaforge/ionbeam-mpi-0", ["only 2 of the 3 pods"], "never"),
    ],
)
def test_a_tenant_is_told(recorded, name, job, wanted, never):
    namespace, job = job.split("/")
    text = read(recorded(volcano(name)), "why", job, "-n", namespace)
    assert [words for words in wanted if words not in text] == []
    assert never not in text


@pytest.mark.parametrize(
    ("name", "job", "admits", "exhausted"),
    [
        ("01-", "monsoon-ensemble", [False, True, True], []),
        ("02", "monsoon-ensemble", [False, False, False], []),  # The parent keeps a guarantee, so deserved is skipped.
        ("03-", "depthnet-finetune", [False, True, False], ["nvidia.com/gpu"]),
    ],
)
def test_the_three_enqueue_rules(recorded, name, job, admits, exhausted):
    rules = ask(recorded(volcano(name)), "why", job, "--admin")["pending"]["rules"]
    assert [(each["rule"], each["admits"]) for each in rules] == list(
        zip(["shipped", "any-resource", "all-resources"], admits, strict=True)
    )
    assert rules[1]["exhausted"] == exhausted


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("01-", ["guarantee-not-honoured"]),
        ("05b", ["victim-below-guarantee"]),
        ("07c", ["stuck-gang"]),
        ("06", []),
        ("08", []),
    ],
)
def test_audit(recorded, name, found):
    assert [each["code"] for each in ask(recorded(volcano(name)), "audit", code=3 if found else 0)["findings"]] == found


def test_a_job_that_restarted_keeps_the_evictions_of_its_earlier_podgroups(recorded):
    soak = volcano("08")
    victims = [each["victim"] for each in soak.expected["evictions"]]
    for group in {each["podgroup"] for each in victims}:
        namespace, name = group.split("/")
        evictions = ask(recorded(soak), "why", name, "-n", namespace)["evictions"]
        assert {e["pod"]["uid"] for e in evictions} == {each["uid"] for each in victims if each["podgroup"] == group}
