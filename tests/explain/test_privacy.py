import pytest
from pydantic import ValidationError
from queuewhy.events import NotFound
from queuewhy.explain import connect
from queuewhy.explain.kueue.answers import TenantExplanation
from queuewhy.explain.render.data import as_json
from queuewhy.explain.render.html import as_html
from queuewhy.explain.render.text import as_text
from support.commands import ask, read, run
from support.recordings import ALL, VOLCANO, new, volcano
from support.renaming import jobs, leaked, renamed, secrets


def all_that_a_tenant_can_get(db, recording, namespace):
    with connect(db) as records:
        for job in jobs(recording, namespace):
            try:
                answer = records.tenant(namespace).why(job)
            except NotFound as error:
                yield str(error)
            else:
                yield from (as_json(answer), as_text(answer), as_html(answer))
        report = records.tenant(namespace).report()
        yield from (as_json(report), as_html(report))


@pytest.mark.parametrize("recording", ALL + VOLCANO, ids=str)
def test_no_answer_holds_another_tenants_name_uid_queue_or_priority(recording, recorded):
    for namespace, hidden in secrets(recording).items():
        for text in all_that_a_tenant_can_get(recorded(recording), recording, namespace):
            assert not leaked(text, hidden)


def test_the_search_for_leaks_finds_them_in_the_administrators_view(recorded):
    recording = new("reclaim-by-lower-priority")
    text = read(recorded(recording), "why", "merchant-graph-embedding", "--admin")
    assert {"genomics-lab", "genomics-cq", "113719"} <= leaked(text, secrets(recording)["fraud-detection"])


@pytest.mark.parametrize("recording", ALL + VOLCANO, ids=str)
def test_renaming_the_others_changes_no_byte(recording, recorded, tmp_path):
    tenants = list(secrets(recording).items())
    for namespace, hidden in tenants[::7] if recording.is_soak else tenants:
        recording.ingest(other := tmp_path / f"{namespace}.db", renamed(recording.lines(), hidden))
        before, after = (
            list(all_that_a_tenant_can_get(db, recording, namespace)) for db in (recorded(recording), other)
        )
        assert before == after


def test_a_volcano_claimants_priority_changes_no_byte(recorded, db):
    recording = volcano("04")
    recording.ingest(db, [line.replace(":10000", ":12345") for line in recording.lines()])
    before, after = (
        list(all_that_a_tenant_can_get(each, recording, "ledgerline")) for each in (recorded(recording), db)
    )
    assert before == after
    assert "12345" in read(db, "why", "backtest-sweep", "--admin")


def test_a_name_in_another_namespace_is_like_one_that_does_not_exist(recorded):
    recording = new("in-clusterqueue")
    preemptor = recording.expected["preemptions"][0]["preemptor"]
    for name in (preemptor["job"], preemptor["name"], preemptor["uid"], preemptor["job"][:-1]):
        said = run("why", name, "-n", "genomics-lab", "--db", recorded(recording), code=1).stderr
        assert said == f"Error: No job or Workload named {name!r} was recorded in the namespace 'genomics-lab'.\n"


def test_pointing_at_a_strangers_queue_shows_only_its_name(recorded):
    answer = ask(recorded(new("pending-misconfigured")), "why", "bitext-distill-xl", "-n", "translate-nmt")
    pending = answer["pending"]
    assert (pending["cause"], pending["names"]) == ("namespace-not-selected", ["quant-cq"])
    assert (pending["quota"], pending["shortfalls"], pending["position"]) == ([], [], None)


def test_a_tenants_answer_cannot_be_made_with_a_stranger_in_it(recorded):
    answer = ask(recorded(new("in-clusterqueue")), "why", "variant-calling-chr7", "-n", "genomics-lab")
    TenantExplanation.model_validate(answer)
    answer["evictions"][0]["preemptor"] = {"namespace": "fraud-detection", "name": "x", "uid": "y"}
    with pytest.raises(ValidationError, match="its own namespace"):
        TenantExplanation.model_validate(answer)
