"""A wait that our rules derive, held against what Kueue said. Each queue has 4 GPUs of its own."""

import copy

import pytest
from support.cluster import GPU, HOUR, Cluster, at, manifest, queue_manifest
from support.commands import ask, read, run
from support.renaming import leaked

OUR_OWN = "position", "quota", "blockers", "cannotPreempt", "remedies"


def tell(cluster, job, *items, message=None):
    message = message or f"couldn't assign flavors to pod set main: {', '.join(items)}"
    cluster.set(job, "QuotaReserved", False, "Pending", message)
    cluster.write(cluster.workload(job))


def short(gpus, flavor="h100"):
    return f"insufficient unused quota for {GPU} in flavor {flavor}, {gpus} more needed"


def crowded(**queue):
    """`holder` has 3 GPUs, and `bert` asks for 2."""
    cluster = Cluster()
    cluster.team("team-a", **{"cohort": None} | queue)
    cluster.run("holder", "team-a", gpus=3)
    cluster.wait(HOUR)
    cluster.submit("bert", "team-a", gpus=2)
    return cluster


def wait_of(cluster, db, job="bert", team="team-a"):
    return ask(cluster.ingest(db), "why", job, "-n", team)["pending"]


def amounts(pending):
    return [shortfall["amount"] for shortfall in pending["shortfalls"]]


def time_passes(cluster):
    cluster.wait(HOUR)
    cluster.add(manifest("LocalQueue", "elsewhere", "team-z", clusterQueue="none"))
    cluster.wait(HOUR)
    cluster.submit("unrelated", "team-z")


def two_flavors(cluster, first=4, second=4, **queue):
    for name in ("a100", "l4"):
        cluster.add(manifest("ResourceFlavor", name, nodeLabels={"gpu": name}))
    spec = queue_manifest("team-a", first, None, "a100", **queue)
    other = queue_manifest("team-a", second, None, "l4")
    spec["spec"]["resourceGroups"][0]["flavors"] += other["spec"]["resourceGroups"][0]["flavors"]
    cluster.add(spec)
    cluster.add(manifest("LocalQueue", "main", "team-a", clusterQueue="team-a"))
    return cluster


def with_pod_sets(cluster, job, **gpus):
    cluster.submit(job, "team-a")
    (template,) = cluster.workload(job)["spec"]["podSets"]
    pod_sets = cluster.workload(job)["spec"]["podSets"] = []
    for name, count in gpus.items():
        pod_sets.append(copy.deepcopy(template) | {"name": name})
        pod_sets[-1]["template"]["spec"]["containers"][0]["resources"]["requests"][GPU] = str(count)
    cluster.write(cluster.workload(job))
    return pod_sets


def test_without_a_word_from_kueue_ours_stands_unconfirmed(db):
    pending = wait_of(crowded(), db)
    assert (pending["check"], pending["source"], amounts(pending)) == ("not-stated", "derived", ["1"])


def test_the_same_shortfall_agrees(db):
    cluster = crowded()
    tell(cluster, "bert", short(1))
    pending = wait_of(cluster, db)
    assert (pending["check"], pending["source"]) == ("agrees", "derived")
    assert all(pending[key] for key in OUR_OWN)


@pytest.mark.parametrize("as_dump", [False, True])
def test_another_shortfall_differs_and_only_kueues_is_given(db, as_dump):
    cluster = crowded()
    tell(cluster, "bert", short(2))
    run("ingest", "--db", db, stdin=cluster.dump() if as_dump else "\n".join(cluster.lines))
    pending = ask(db, "why", "bert", "-n", "team-a")["pending"]
    assert (pending["check"], pending["source"], amounts(pending)) == ("differs", "reported", ["2"])
    assert not any(pending[key] for key in OUR_OWN)


@pytest.mark.parametrize("as_dump", [False, True])
def test_a_message_from_before_more_was_taken_is_only_stale(db, as_dump):
    cluster = crowded()
    tell(cluster, "bert", short(1))
    cluster.wait(HOUR)
    cluster.run("small", "team-a", gpus=1)
    time_passes(cluster)
    run("ingest", "--db", db, stdin=cluster.dump() if as_dump else "\n".join(cluster.lines))
    pending = ask(db, "why", "bert", "-n", "team-a")["pending"]
    assert (pending["check"], pending["source"], amounts(pending)) == ("not-stated", "derived", ["2"])


def test_a_stale_message_that_was_wrong_in_its_own_time_still_differs(db):
    cluster = crowded()
    tell(cluster, "bert", short(2))
    cluster.wait(HOUR)
    cluster.finish("holder")
    assert wait_of(cluster, db)["check"] == "differs"


def test_room_that_kueue_leaves_unused_for_long_is_not_believed(db):
    cluster = crowded()
    tell(cluster, "bert", short(1))
    cluster.wait(HOUR)
    cluster.finish("holder")
    pending = wait_of(cluster, db)
    assert (pending["cause"], pending["check"]) == ("fits", "not-stated")
    time_passes(cluster)
    pending = wait_of(cluster, db)
    assert (pending["cause"], pending["check"], pending["derivedCause"]) == ("insufficient-quota", "differs", "fits")


def test_a_message_from_before_the_job_was_changed_is_stale(db):
    cluster = crowded()
    tell(cluster, "bert", short(1))
    cluster.workload("bert")["spec"]["podSets"][0]["count"] = 2
    cluster.write(cluster.workload("bert"))
    pending = wait_of(cluster, db)
    assert (pending["check"], amounts(pending)) == ("not-stated", ["3"])


def test_a_preemption_that_kueue_tried_and_did_not_make_is_not_promised(db):
    cluster = crowded(withinClusterQueue="LowerPriority")
    cluster.submit("urgent", "team-a", gpus=2, priority=9)
    tell(cluster, "urgent", short(1))
    pending = wait_of(cluster, db, "urgent")
    assert (pending["cause"], pending["check"], pending["victims"]) == ("insufficient-quota", "differs", [])


def test_a_wording_that_we_do_not_know_is_not_passed_over_or_passed_on(db):
    cluster = crowded()
    tell(cluster, "bert", message="the budget of team-b is spent")
    pending = wait_of(cluster, db)
    assert (pending["cause"], pending["check"], pending["shortfalls"]) == ("unknown", "differs", [])
    assert "team-b" not in read(db, "why", "bert", "-n", "team-a")


@pytest.mark.parametrize(
    ("where", "named"),
    [
        ("bert", "Workload.spec.budget"),
        ("team-a", "ClusterQueue.spec.budget"),
        ("condition", "Workload.status.conditions.OverBudget"),
    ],
)
def test_what_we_do_not_model_leaves_only_kueues_word(db, where, named):
    cluster = crowded()
    if where == "condition":
        cluster.set("bert", "OverBudget", True, "Spent")
    else:
        changed = cluster.workload(where) if where == "bert" else cluster.objects[where]
        changed["spec"]["budget"] = {"hours": 5}
        cluster.write(changed)
    tell(cluster, "bert", short(1))
    pending = wait_of(cluster, db)
    assert (pending["source"], pending["unmodelled"], amounts(pending)) == ("reported", [named], ["1"])
    assert not any(pending[key] for key in OUR_OWN)


def test_a_retry_that_resumed_past_the_only_suitable_flavor_is_no_never(db):
    cluster = two_flavors(Cluster())
    with_pod_sets(cluster, "bert", main=2)[0]["template"]["spec"]["nodeSelector"] = {"gpu": "a100"}
    cluster.write(cluster.workload("bert"))
    tell(cluster, "bert", "flavor l4 doesn't match node affinity")
    time_passes(cluster)
    pending = wait_of(cluster, db)
    assert (pending["cause"], pending["names"], pending["outlook"]) == ("flavor-skipped", ["a100"], "not-yet")


def test_a_job_fits_if_kueues_next_try_finds_its_flavors(db):
    """The leader takes 2 of the 8 a100, and the workers fit nowhere. The next try begins with the leader on l4."""
    cluster = two_flavors(Cluster(), first=8, second=2)
    with_pod_sets(cluster, "bert", leader=2, workers=8)
    assert wait_of(cluster, db)["cause"] == "fits"


def test_kueues_maximum_is_no_never_if_other_flavors_would_do(db):
    """Leader and helper take 3 of the 8 a100, and the workers fit nowhere. The next try moves both to the 2 l4."""
    cluster = two_flavors(Cluster(), first=8, second=2)
    with_pod_sets(cluster, "bert", leader=2, helper=1, workers=7)
    pending = wait_of(cluster, db)
    assert (pending["cause"], pending["outlook"]) == ("flavor-order", "unknown")
    assert "l4 for leader, a100 for helper, a100 for workers" in read(db, "why", "bert", "-n", "team-a")


def test_a_real_never_gives_the_capacity_and_the_size_that_would_fit(db):
    cluster = crowded()
    with_pod_sets(cluster, "giant", main=2)[0]["count"] = 5
    cluster.write(cluster.workload("giant"))
    pending = wait_of(cluster, db, "giant")
    assert (pending["outlook"], amounts(pending), pending["capacity"][0]["amount"]) == ("never", ["6"], "4")
    assert "with 2 pods (4 GPUs) it would fit the queue" in read(db, "why", "giant", "-n", "team-a")


def test_every_barrier_is_listed(db):
    cluster = Cluster()
    cluster.team("team-a", reclaimWithinCohort="LowerPriority")
    cluster.team("team-b")
    cluster.run("sibling", "team-a", gpus=2, priority=5)
    cluster.run("borrower", "team-b", gpus=6, priority=9)
    cluster.submit("bert", "team-a", gpus=3, priority=5)
    kinds = [barrier["kind"] for barrier in wait_of(cluster, db)["cannotPreempt"]]
    assert kinds == ["borrower-priority", "would-borrow", "own-queue-policy", "own-queue-priority"]


@pytest.mark.parametrize(("rival_in", "cause"), [("team-b", "another-goes-first"), ("team-a", "others-ahead")])
def test_room_for_one_goes_to_whoever_is_first_in_kueues_order(db, rival_in, cause):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b")
    cluster.submit("bert", "team-a", gpus=6)
    cluster.submit("rival", rival_in, gpus=4, priority=1)
    pending = wait_of(cluster, db)
    assert (pending["cause"], amounts(pending)) == (cause, ["2"])
    assert wait_of(cluster, db, "rival", rival_in)["cause"] == "fits"
    assert ("rival" in read(db, "why", "bert", "-n", "team-a")) == (rival_in == "team-a")


def test_a_strangers_reservation_for_a_check_is_told_without_its_name(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b")
    cluster.run("provisioned", "team-b", gpus=8)
    cluster.set("provisioned", "Admitted", False, "UnsatisfiedChecks")
    check = {"name": "their-check", "state": "Pending", "message": "no nodes in their-zone yet"}
    cluster.workload("provisioned")["status"]["admissionChecks"] = [check]
    cluster.write(cluster.workload("provisioned"))
    cluster.submit("bert", "team-a")
    assert wait_of(cluster, db)["idleQuota"] == {"kinds": ["admission-check"], "isEnough": True, "isStuck": False}
    for output in ("text", "json", "html"):
        text = read(db, "why", "bert", "-n", "team-a", "-o", output)
        assert not leaked(text, {"provisioned", "team-b", "their-check", "their-zone"})
    assert "and says: no nodes in their-zone yet" in read(db, "why", "provisioned", "-n", "team-b")


def too_large(gpus, capacity):
    return f"insufficient quota for {GPU} in flavor h100, request > maximum capacity ({gpus} > {capacity})"


def wait_in_dump(cluster, db):
    run("ingest", "-", "--db", db, stdin=cluster.dump())
    return ask(db, "why", "bert", "-n", "team-a")["pending"]


def test_a_message_about_an_earlier_spec_is_not_held_against_ours(db):
    cluster = crowded()
    tell(cluster, "bert", too_large(20, 4))
    cluster.workload("bert")["metadata"]["generation"] = 2
    cluster.workload("bert")["status"]["conditions"][0]["observedGeneration"] = 1
    cluster.write(cluster.workload("bert"))
    pending = wait_in_dump(cluster, db)
    assert (pending["check"], pending["outlook"], amounts(pending)) == ("not-stated", "not-yet", ["1"])


@pytest.mark.parametrize(("generation", "expected"), [(1, ("differs", "never")), (2, ("not-stated", "not-yet"))])
def test_a_never_in_a_dump_is_stale_only_if_the_quota_may_have_been_edited_since(db, generation, expected):
    cluster = crowded()
    for name, edits in {"h100": 1, "team-a": generation}.items():
        cluster.objects[name]["metadata"]["generation"] = edits
        cluster.write(cluster.objects[name])
    tell(cluster, "bert", too_large(2, 1))
    pending = wait_in_dump(cluster, db)
    assert (pending["check"], pending["outlook"]) == expected


@pytest.mark.parametrize("first_is_tainted", [False, True])
def test_the_advice_names_every_taint_of_the_flavor_that_has_the_quota(db, first_is_tainted):
    cluster = two_flavors(Cluster(), first=0)
    taints = {"l4": ["gpu", "spot"], "a100": ["old"] if first_is_tainted else []}
    for name, keys in taints.items():
        cluster.objects[name]["spec"]["nodeTaints"] = [{"key": key, "effect": "NoSchedule"} for key in keys]
        cluster.write(cluster.objects[name])
    cluster.submit("bert", "team-a", gpus=1)
    text = read(cluster.ingest(db), "why", "bert", "-n", "team-a")
    assert "To use l4, add a toleration for gpu:NoSchedule, and add a toleration for spot:NoSchedule" in text
    assert "ask for less" not in text.lower()


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("h100", "ResourceFlavor.spec.novel"),
        ("main", "LocalQueue.spec.novel"),
        ("team-a", "ClusterQueue.spec.resourceGroups.novel"),
    ],
)
def test_an_unknown_field_of_any_object_on_its_way_silences_our_numbers(db, name, path):
    cluster = crowded()
    spec = cluster.objects[name]["spec"]
    spec.get("resourceGroups", [spec])[0]["novel"] = True
    cluster.write(cluster.objects[name])
    pending = wait_of(cluster, db)
    assert (pending["unmodelled"], pending["shortfalls"]) == ([path], [])


def test_quota_that_is_stuck_is_told_behind_a_strict_head_too(db):
    cluster = crowded()
    cluster.objects["team-a"]["spec"]["queueingStrategy"] = "StrictFIFO"
    cluster.write(cluster.objects["team-a"])
    cluster.workload("holder")["metadata"] |= {"deletionTimestamp": at(cluster.now), "finalizers": ["example.com/keep"]}
    cluster.write(cluster.workload("holder"))
    cluster.wait(HOUR)
    cluster.submit("second", "team-a", gpus=2)
    pending = wait_of(cluster, db, "second")
    assert (pending["cause"], pending["idleQuota"]["isStuck"]) == ("behind-head", True)
