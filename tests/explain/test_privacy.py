import io
import json
from functools import cache
from typing import get_args

import pytest
from pydantic import BaseModel, ValidationError
from queuewhy.events import NotFound
from queuewhy.events.schedulers import SCHEDULERS
from queuewhy.explain import connect
from queuewhy.explain.answers.evictions import StatsRow
from queuewhy.explain.answers.explanations import TenantWorkloads
from queuewhy.explain.answers.notices import Notice, NoticeKind
from queuewhy.explain.answers.reports import TenantOverview, TenantReport
from queuewhy.explain.api import latest_jobs_of
from queuewhy.explain.kueue import evictions as kueue_evictions
from queuewhy.explain.kueue import pending as kueue_pending
from queuewhy.explain.kueue.answers.explanations import TenantExplanation
from queuewhy.explain.notices import hopeless_waits, notice_of, notice_of_repeats, stops_since
from queuewhy.explain.render.data import as_json
from queuewhy.explain.render.html import as_html
from queuewhy.explain.render.text import as_text
from queuewhy.explain.schedulers import explainer_type
from queuewhy.explain.viewer import tenant_viewer
from queuewhy.service.aggregated.objects import Named, as_table
from queuewhy.service.hooks.config import Hook
from queuewhy.service.hooks.messages import about_job, body_for
from queuewhy.service.looking import explainers_of
from support.commands import ask, read, run
from support.recordings import ALL, VOLCANO, WITH_PODS, new, volcano, with_pods
from support.renaming import jobs, leaked, renamed, secrets


@cache
def last_workloads(recording):
    """Of each namespace, to be previewed once more."""
    objects = (json.loads(line)["object"] for line in recording.lines() if '"ADDED"' in line)
    return {obj["metadata"]["namespace"]: json.dumps(obj).encode() for obj in objects if obj["kind"] == "Workload"}


def sent_unasked(db, namespace):
    """The notices that Events are made of, as a webhook gets them in each format."""
    with explainers_of(db, "default", None) as explainers:
        for explainer in explainers:
            viewer, stops = tenant_viewer(explainer.history, namespace), stops_since(explainer.history, 0)
            own = [found for found in (*stops, *hopeless_waits(explainer)) if viewer.sees(found.workload)]
            notices = [notice_of(explainer, viewer, found) for found in own[-3:]]
            for notice in filter(None, [*notices, notice_of_repeats(explainer, viewer, stops)]):
                for format in ("cloudevents", "slack"):
                    yield body_for(Hook.model_construct(format=format), about_job(notice, "id")).content.decode()


def test_the_search_for_leaks_covers_each_kind_of_notice(recorded):
    cases = {
        "fraud-detection": new("reclaim-by-lower-priority"),
        "robotics-sim": new("evicted-pods-ready-timeout"),
        "translate-nmt": new("pending-misconfigured"),
        "genomics-lab": with_pods("node-drained"),
    }
    sent = [json.loads(text) for tenant, case in cases.items() for text in sent_unasked(recorded(case), tenant)]
    assert {body["data"]["kind"] for body in sent if "data" in body} == set(get_args(NoticeKind))


def all_that_a_tenant_can_get(db, recording, namespace):
    with connect(db) as records:
        for job in list(jobs(recording, namespace))[:: 4 if recording.is_soak else 1]:  # A soak has hundreds.
            try:
                answer = records.tenant(namespace).why(job)
            except NotFound as error:
                yield str(error)
            else:
                yield from (as_json(answer), as_text(answer), as_html(answer))
                yield json.dumps(as_table([Named(job, answer, 0)], {}, "Metadata" if recording.is_soak else "Object"))
        yield repr(latest_jobs_of(records.tenant(namespace), 5, None))
        report = records.tenant(namespace).report()
        yield from (as_json(report), as_html(report))
        overview = records.tenant(namespace).overview()
        yield from (as_json(overview), as_text(overview), as_html(overview))
        if not recording.is_soak and (manifest := last_workloads(recording).get(namespace)):
            preview = records.tenant(namespace).preview(io.BytesIO(manifest))
            yield from (as_json(preview), as_text(preview))
    if not recording.is_soak:
        yield from sent_unasked(db, namespace)


@pytest.mark.parametrize("recording", ALL + WITH_PODS + VOLCANO, ids=str)
def test_no_answer_holds_a_strangers_secret_and_renaming_the_others_changes_no_byte(recording, recorded, tmp_path):
    for number, (namespace, hidden) in enumerate(list(secrets(recording).items())[:: 3 if recording.is_soak else 1]):
        answers = list(all_that_a_tenant_can_get(recorded(recording), recording, namespace))
        for text in answers:
            assert not leaked(text, hidden)
        if number == 0 or not recording.is_soak:
            recording.ingest(other := tmp_path / f"{namespace}.db", renamed(recording.lines(), hidden))
            assert list(all_that_a_tenant_can_get(other, recording, namespace)) == answers


def test_the_search_for_leaks_finds_them_in_the_administrators_view(recorded):
    recording = new("reclaim-by-lower-priority")
    text = read(recorded(recording), "why", "merchant-graph-embedding", "--admin")
    assert {"genomics-lab", "genomics-cq", "113719"} <= leaked(text, secrets(recording)["fraud-detection"])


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


def changed(part, **fields):
    """Builds a part again through its constructor, with some other values."""
    return type(part)(**dict(part, **fields))


def both_views(db, namespace, job):
    with connect(db) as records:
        return records.tenant(namespace).why(job), records.administrator().why(job, namespace)


def first_victim(recorded, scenario):
    recording = new(scenario)
    victim = recording.expected["preemptions"][0]["victim"]
    return both_views(recorded(recording), victim["namespace"], victim["uid"])


def waiting_job(recorded):
    return both_views(recorded(new("pending-misconfigured")), "translate-nmt", "bitext-distill-xl")


@pytest.mark.parametrize("kind", ["raise-priority", "above-threshold"])
@pytest.mark.parametrize("scenario", ["in-clusterqueue", "reclaim-while-borrowing"])
def test_a_tenants_advice_refuses_a_strangers_priority(recorded, scenario, kind):
    tenant, admin = first_victim(recorded, scenario)
    document = tenant.model_dump()
    assert TenantExplanation.model_validate(document) == tenant
    document["evictions"][0]["advice"] = [{"kind": kind, "priority": admin.evictions[0].preemptor.priority + 1}]
    with pytest.raises(ValidationError, match="priority"):
        TenantExplanation.model_validate(document)


def test_a_tenants_advice_gives_the_lowest_priority_above_the_threshold(recorded):
    tenant, _ = first_victim(recorded, "reclaim-while-borrowing")
    eviction = tenant.evictions[0]
    assert [advice.priority for advice in eviction.advice if advice.priority] == [eviction.rule.threshold + 1]


def test_a_tenants_answer_refuses_the_schedulers_message(recorded):
    tenant, admin = first_victim(recorded, "in-clusterqueue")
    waiting, admin_waiting = waiting_job(recorded)
    eviction, message = tenant.evictions[0], admin.evictions[0].message
    for part, fields in [
        (tenant, {"summary": message}),
        (eviction, {"summary": message}),
        (eviction, {"message": message}),
        (waiting.pending, {"names": [admin_waiting.pending.message]}),
        (waiting.pending, {"message": admin_waiting.pending.message}),
    ]:
        assert changed(part) == part
        with pytest.raises(ValidationError):
            changed(part, **fields)


def test_a_tenants_answer_refuses_an_administrators_parts(recorded):
    tenant, admin = first_victim(recorded, "in-clusterqueue")
    waiting, admin_waiting = waiting_job(recorded)
    eviction, full = tenant.evictions[0], admin.evictions[0]
    for part, fields in [
        (tenant, {"evictions": admin.evictions}),
        (waiting, {"pending": admin_waiting.pending}),
        (eviction, {"advice": full.advice}),
        (eviction, {"preemptor": full.preemptor}),
        (eviction, {"quota": full.queues[0].resources}),  # A subclass of the field's type, with the cohort's totals.
    ]:
        with pytest.raises(ValidationError):
            changed(part, **fields)


@pytest.mark.parametrize(
    ("recording", "namespace", "job"),
    [(new("in-clusterqueue"), "genomics-lab", "variant-calling-chr7"), (volcano("04"), "ledgerline", "backtest-sweep")],
    ids=["kueue", "volcano"],
)
def test_a_tenants_report_refuses_an_administrators_parts(recorded, recording, namespace, job):
    tenant, admin = both_views(recorded(recording), namespace, job)
    with connect(recorded(recording)) as records:
        report = records.tenant(namespace).report()
    assert changed(report, jobs=[tenant]).jobs == [tenant]
    by_preemptor = StatsRow(**dict(report.preemptions.total, preempting_queue="a-strangers-queue"))
    for part, fields in [
        (report, {"jobs": [admin]}),
        (report, {"namespace": "another-namespace"}),
        (tenant, {"evictions": admin.evictions}),
        (report.preemptions, {"by_reason": [by_preemptor]}),
        (report.preemptions.total, {"preempting_queue": "a-strangers-queue"}),
    ]:
        with pytest.raises(ValidationError):
            changed(part, **fields)


def test_a_tenants_answer_is_built_without_the_cohorts_numbers(recorded, monkeypatch):
    def refuse(*_):
        raise AssertionError("only an administrator's answer needs this")

    for module in (kueue_evictions, kueue_pending):
        monkeypatch.setattr(module, "with_cohorts", refuse)
        monkeypatch.setattr(module, "compared_shares", refuse)
    with connect(recorded(new("in-clusterqueue"))) as records:
        assert records.tenant("genomics-lab").why("variant-calling-chr7").evictions
        with pytest.raises(AssertionError, match="only an administrator"):
            records.administrator().why("variant-calling-chr7")


# Before adding a field here, check it against what docs/privacy.md says that a tenant never sees.
EVICTION = """id scheduler time time_is_upper_bound workload pod reason underlying_cause preemption_reason family
    outcome reconstructed was_admitted ran_seconds released_at reserved_again_at held lost verification preemptor
    candidates preemptor_is_inferred summary"""
EXPLANATION = """schema_version viewer namespace cluster scheduler workload state summary since as_of at history
    evictions_outside_period namesakes notes evictions pending is_live disruptions crash_ruled_out finished_as
    totals causes loops next_step needs_action other_steps asked_about"""
PENDING = "cause outlook source check shortfalls forecast no_forecast"
QUOTA = "flavor resource nominal used borrowed borrowing_limit lending_limit"
ALLOWED = {
    "answers.base.Amount": "flavor resource amount",
    "answers.base.Hours": "resource hours",
    "answers.base.Note": "code message",
    "answers.base.Workload": "namespace name uid job job_kind queue priority",
    "answers.disruptions.Disruption": """incident time is_time_rough cause pod node reported is_only_announced
        ran_seconds lost aftermath taken_along replaced_at replaced_on advice container exit_code memory_limit shortage
        taints was_cordoned node_fate noticed_at is_job_wide deadline_seconds backoff_limit ignores_disruptions
        pod_priority pod_priority_class placed_by""",
    "answers.disruptions.Shortage": "resource used requested is_own_limit",
    "answers.disruptions.Unplaced": """pods placed_pods since requests is_gated insufficient obstacles taints most_free
        is_too_large""",
    "answers.evictions.Pod": "name uid",
    "answers.evictions.TenantExplained": EVICTION,
    "answers.evictions.Verification": "verdict derived_reason obstacle",
    "answers.explanations.ListedWorkload": """cluster workload state created evictions evicted_pods disruptions
        has_waiting_pods""",
    "answers.explanations.Namesake": "workload created state same_job evictions",
    "answers.explanations.Stretch": "state since until",
    "answers.explanations.TenantExplanation": EXPLANATION,
    "answers.explanations.TenantWorkloads": "schema_version viewer namespace items total next_offset notes",
    "answers.forecasts.Forecast": "start earliest latest horizon_seconds basis",
    "answers.notices.Notice": """schema_version viewer namespace kind id time cluster scheduler workload reason count
        summary next_step""",
    "answers.pending.Shortfall": "flavor resource amount requested",
    "answers.pending.TenantPending": PENDING,
    "answers.queues.QueueAccount": f"{QUOTA} guarantee deserved capability real_capability request inqueue elastic",
    "answers.queues.QuotaUse": QUOTA,
    "answers.reports.Bucket": "since until counts",
    "answers.reports.Interval": "since until",
    "answers.reports.Omission": "shown total",
    "answers.reports.ReasonRow": "reason family day cluster scheduler count workloads lost unknown_cost",
    "answers.reports.Tally": "total by_reason over_time",
    "answers.reports.TenantReport": """schema_version viewer namespace cluster since until recorded coverage
        checkpoint_seconds preemptions other_evictions disruptions gaps omitted notes waiting jobs totals causes
        stopped ranking queues""",
    "answers.reports.RankedJob": "workload totals causes",
    "answers.reports.TenantOverview": """schema_version viewer namespace since as_of is_live waiting waiting_total
        stopped stopped_total queues notes""",
    "answers.queues.OwnQueue": "queue resources",
    "answers.queues.QuotaLeft": "flavor resource own used free",
    "answers.stops.Cause": "kind reason underlying_cause caveat count first last lost unknown_cost incidents",
    "answers.stops.Loop": "id count first last is_over",
    "answers.stops.PriorityClass": "name is_for_pods",
    "answers.stops.Totals": "evictions disruptions evicted_pods lost unknown_cost",
    "kueue.answers.evictions.SavingClass": "name is_for_pods displaces",
    "kueue.answers.standing.AdmittedPods": "pods wanted",
    "kueue.answers.evictions.Advice": "kind size flavor displaces",
    "kueue.answers.pending.Barrier": "kind flavor threshold protects",
    "kueue.answers.explanations.Exposure": "exposed risks quota",
    "kueue.answers.explanations.Overtaken": "time rule by priority_counts",
    "kueue.answers.explanations.PodsLost": "time has_pod_priority",
    "kueue.answers.evictions.PriorityPart": "role preemptor_was counts_boosts",
    "kueue.answers.pending.Remedy": "kind size setting preempts pods",
    "kueue.answers.explanations.Risk": "reason reach now",
    "kueue.answers.pending.Rival": """workload amounts evicted_at eviction_reason reclaimed_pods idle idle_since
        idle_for""",
    "kueue.answers.evictions.Rule": "field value threshold overrode_shares",
    "kueue.answers.pending.Shortfall": "flavor resource amount requested beyond_capacity",
    "kueue.answers.evictions.Spared": "workload shelter flavor",
    "kueue.answers.evictions.TenantExplained": f"""{EVICTION} quota quota_is_partial rule priority
        preemptor_within_nominal chosen_because spared advice loop_length came_back_first failed_checks remote_stop
        compared_share highest_shares
        worker_cluster saving_class more_than_borrowed place node_failure restarted_on""",
    "kueue.answers.evictions.FailedCheck": "name said",
    "kueue.answers.evictions.ComparedShare": "node is_cohort",
    "kueue.answers.explanations.TenantExplanation": f"""{EXPLANATION} admitted_pods reclaimed_pods unseen_evictions
        exposure overtaken pods_lost pod_deleted part_of scale_up variants leftover worker unqueued last_wait
        placement unplaced awaits_pods_ready deleted_while_running""",
    "kueue.answers.explanations.TenantWait": "since until pending",
    "kueue.answers.pending.TenantPending": f"""{PENDING} assumes names not_before position quota blockers victims
        wasted_evictions cannot_preempt remedies derived_cause unmodelled capacity unsuitable_flavors added_resources
        placements partial_admission is_growth topology devices checks worker_clusters idle_quota line_rule usage
        room is_place_kept""",
    "kueue.answers.pending.AdmissionCheck": "name state said",
    "kueue.answers.pending.DeviceProblem": "kind name",
    "kueue.answers.pending.ExcludedNodes": "reason detail nodes",
    "kueue.answers.pending.IdleQuota": "kinds is_enough is_stuck",
    "kueue.answers.pending.LocalQueueUsage": "namespace name is_own consumed",
    "kueue.answers.pending.PartialAdmission": "pods fewest",
    "kueue.answers.pending.Placement": "pod_set flavor",
    "kueue.answers.pending.TopologyFailure": "problem name level fitting wanted unit nodes excluded",
    "kueue.answers.pending.UnsuitableFlavor": "flavor kind detail could_hold",
    "kueue.answers.previews.KueuePreview": """schema_version viewer namespace summary cluster scheduler workload outcome
        as_of pods requests pending notes local_queue priority_class time_limit_seconds start exposure unqueued doubt
        unmodelled""",
    "kueue.answers.previews.Start": "pods gets victims preempts_others reasons checks",
    "kueue.answers.places.FailedNode": "name fate",
    "kueue.answers.places.JobPlacement": "pod_sets waited replacements",
    "kueue.answers.places.LostPlace": "quota_was_free places preemptor_took_it",
    "kueue.answers.places.NoRoom": "asked flavor fitting reliefs at_best",
    "kueue.answers.places.NodeFailure": "nodes pods spare level domain",
    "kueue.answers.places.PlacedPods": "asked places spread fitting",
    "kueue.answers.places.PodsAsked": "pod_set pods has_leader required preferred slices",
    "kueue.answers.places.Replacement": "time node replaced_by level",
    "kueue.answers.places.Slices": "level size",
    "kueue.answers.places.Spread": "level domains",
    "kueue.answers.places.WaitForRoom": "seconds room",
    "kueue.answers.standing.Leftover": "kind finalizers holds is_stuck",
    "kueue.answers.standing.PartOf": "kind name is_inferred running waiting other_evictions",
    "kueue.answers.standing.ScaleUp": "running wanted",
    "kueue.answers.standing.Size": "pods requests",
    "kueue.answers.standing.Unqueued": "reason name is_certain",
    "kueue.answers.standing.Variant": "flavors state is_explained",
    "kueue.answers.standing.Worker": "cluster",
    "kueue.answers.evictions.ThresholdAdvice": "kind priority size displaces",
    "volcano.answers.GroupShortfall": "resource amount requested",
    "volcano.answers.PodIncident": "id pod_count pods lost ran_seconds ready_before min_member",
    "volcano.answers.TenantGroupExplanation": EXPLANATION,
    "volcano.answers.TenantGroupPending": f"""{PENDING} phase min_member ready_pods unbound_pods blocked_at requested
        lacking entitled_by others_overuse quota blockers cannot_preempt derived_cause capped_by nodes_have
        node_obstacles taints scheduler_names unmodelled selectors crowded_out other_voters may_admit
        is_behind_stuck_job""",
    "volcano.answers.TenantPodExplained": f"""{EVICTION} incident quota standing below_guarantee chosen_by
        preemptor_was loop_length saving_class""",
}


def reachable_fields(annotation):
    """Gives the name of each model within a type with each of its fields, but for those that can only be null."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        model = f"{annotation.__module__}.{annotation.__name__}".removeprefix("queuewhy.explain.")
        for name, field in annotation.model_fields.items():
            if field.annotation is not type(None):
                yield model, name
                yield from reachable_fields(field.annotation)
    for argument in get_args(annotation):
        yield from reachable_fields(argument)


def test_a_tenants_types_have_only_the_allowed_fields():
    explanations = [explainer_type(name).tenant_explanation_type for name in SCHEDULERS]
    previews = [explainer_type(name).preview_type() for name in SCHEDULERS]
    reachable = {
        field
        for root in (TenantReport, TenantOverview, TenantWorkloads, Notice, *explanations, *previews)
        for field in reachable_fields(root)
    }
    assert reachable == {(model, name) for model, names in ALLOWED.items() for name in names.split()}
