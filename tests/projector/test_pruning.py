import shutil

import pytest
from support.commands import ask, run
from support.recordings import new, volcano


@pytest.mark.parametrize("recording", [new("soak-classical"), volcano("08")], ids=str)
def test_pruning_half_of_a_soak_changes_no_answer_about_the_rest(recorded, recording, db):
    shutil.copy(recorded(recording), db)
    truth = recording.expected.get("preemptions") or recording.expected["evictions"]
    middle = truth[len(truth) // 2]["time"][:19] + "Z"
    questions = ["evictions", "--since", middle], ["state", "--at", middle], ["stats", "--usage", "--since", middle]
    before, events = [ask(db, *words) for words in questions], ask(db, "log", "verify")["events"]
    assert ask(db, "log", "prune", "--before", middle)["removed"] > events / 10
    assert [ask(db, *words) for words in questions] == before
    assert ask(db, "evictions", "--verdict", "contradicted")["total"] == 0
    assert "was pruned" in run("report", "--out", "-", "--db", db).stdout


def test_pruning_a_rival_never_makes_a_suspect_the_preemptor(recorded, db):
    shutil.copy(recorded(volcano("08")), db)

    def suspects():
        return {e["id"]: (e["preemptor"], e["candidates"]) for e in ask(db, "evictions")["items"]}

    before, truth = suspects(), volcano("08").expected["evictions"]
    for eviction in truth[30::30]:
        run("log", "prune", "--before", eviction["time"], "--db", db)
        assert [key for key, found in suspects().items() if found[0] not in (None, before[key][0])] == []
