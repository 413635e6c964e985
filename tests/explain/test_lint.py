import pytest
import yaml
from support.cluster import manifest, queue_manifest
from support.commands import ask, read, run
from support.recordings import fault_file, new, old

FLAVOR = manifest("ResourceFlavor", "h100")
FAIR = {"apiVersion": "config.kueue.x-k8s.io/v1beta1", "kind": "Configuration", "fairSharing": {"enable": True}}


def borrower(threshold):
    policy = {"policy": "LowerPriority", "maxPriorityThreshold": threshold}
    return queue_manifest("a", reclaimWithinCohort="Any", borrowWithinCohort=policy)


def priority(value):
    return manifest("WorkloadPriorityClass", f"p{value}") | {"value": value}


def codes(db, *words, code=0):
    return [each["code"] for each in ask(db, "lint", *words, code=code)["findings"]]


def saved(db, manifests):
    db.with_name("queues.yaml").write_text(yaml.safe_dump_all(manifests))
    return db.with_name("queues.yaml")


@pytest.mark.parametrize(
    ("manifests", "found", "code"),
    [
        ([FLAVOR, queue_manifest("a")], [], 0),
        ([FLAVOR, queue_manifest("a", withinClusterQueue="Lower")], ["unknown-value"], 3),
        ([FLAVOR, queue_manifest("a"), {"apiVersion": "x/v1", "kind": "Other", "type": {}, "reason": 1}], [], 0),
        ([queue_manifest("a")], ["flavors-not-given"], 0),
        ([manifest("ResourceFlavor", "a100"), queue_manifest("a")], ["missing-flavor"], 3),
        ([manifest("Cohort", "x", parentName="y"), manifest("Cohort", "y", parentName="x")], ["cohort-cycle"], 3),
        ([FLAVOR, queue_manifest("a"), queue_manifest("b")], ["lent-quota-never-reclaimed"], 0),
        ([FLAVOR, *(queue_manifest(name, limits={"lendingLimit": "0"}) for name in "ab")], [], 0),
        ([FLAVOR, queue_manifest("a", cohort=None, limits={"borrowingLimit": "1"})], ["limit-without-cohort"], 3),
        ([FLAVOR, borrower(5), priority(10), priority(20)], ["threshold-protects-everything"], 0),
        ([FLAVOR, borrower(10), priority(10), priority(20)], [], 0),
        ([FLAVOR, borrower(20), priority(10), priority(20)], ["threshold-protects-nothing"], 0),
    ],
)
def test_manifests(db, manifests, found, code):
    assert codes(db, saved(db, manifests), code=code) == found
    assert not db.exists()


@pytest.mark.parametrize(
    ("version", "found", "code"),
    [
        (["--scheduler-version", "v0.10.1"], "borrow-policy-overrides-shares", 3),
        (["--scheduler-version", "v0.19.2"], "borrow-policy-ignored", 0),
        ([], "borrow-policy-under-fair-sharing", 0),
    ],
)
def test_a_borrow_policy_under_fair_sharing_depends_on_the_version(db, version, found, code):
    assert codes(db, saved(db, [FLAVOR, borrower(5), FAIR]), *version, code=code) == [found]


def test_the_recorded_configuration_now_and_after_an_upgrade(recorded):
    db = recorded(old("case-fair-sharing-with-borrow-policy"))
    assert codes(db, code=3) == ["borrow-policy-overrides-shares"]
    assert codes(db, "--scheduler-version", "v0.19.2") == ["borrow-policy-ignored"]


def test_who_may_preempt_a_queue_and_up_to_which_priority(recorded):
    text = read(recorded(new("reclaim-while-borrowing")), "lint")
    assert "genomics-cq (InCohortReclaimWhileBorrowing): lower priorities, up to 300000, while it borrows" in text


def test_a_file_with_no_manifest_is_not_passed_as_clean():
    assert "no ClusterQueue" in run("lint", "-", stdin="kind: Pod\napiVersion: v1\n", code=1).stderr


def test_a_queue_that_only_lends_has_nothing_to_reclaim_for(db):
    (finding,) = ask(db, "lint", fault_file("lint-lender-only-queue", "queues"))["findings"]
    assert (finding["code"], finding["severity"]) == ("selects-no-namespace", "info")


def test_a_stopped_queue_neither_borrows_nor_waits_for_its_quota(db):
    stopped = queue_manifest("b")
    stopped["spec"]["stopPolicy"] = "Hold"
    assert codes(db, saved(db, [FLAVOR, queue_manifest("a"), stopped])) == []
