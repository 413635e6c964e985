"""Each wording in which Kueue says why a workload waits. The formats are those of its source, from v0.5 on."""

import pytest
from queuewhy.events.facts.kueue.workloads import PodSet
from queuewhy.rules.kueue.waiting.messages import read_pending
from queuewhy.rules.kueue.waiting.reported import from_statement

SHORT = "insufficient unused quota for cpu in flavor a, 1500m more needed"
EXCESS = (
    "insufficient quota for cpu in flavor {}, previously considered podsets requests ({}) + current podset request (8)"
    " > maximum capacity (6)"
)
CLAIM = "spec.podSets[0].template.spec.resourceClaims[0]: "
ONE = (PodSet("main", 8, {"cpu": 1000}),)


def items(*reasons, pod_set="main"):
    return f"couldn't assign flavors to pod set {pod_set}: {', '.join(reasons)}"


def reported(message, reason="Pending", pod_sets=ONE):
    return from_statement(read_pending(message), reason, pod_sets)


@pytest.mark.parametrize(
    ("message", "cause", "outlook"),
    [
        (items(SHORT), "insufficient-quota", "not-yet"),
        (items(SHORT.replace("quota for", "quota in cohort for")), "insufficient-quota", "not-yet"),
        (items("borrowing limit for cpu in flavor a exceeded"), "borrowing-limit", "not-yet"),
        (items("insufficient quota for cpu in flavor a in ClusterQueue"), "too-large", "never"),
        (items("insufficient quota for cpu in flavor a, request > maximum capacity (8 > 6)"), "too-large", "never"),
        (items(EXCESS.format("a", 0)), "too-large", "never"),
        (items(EXCESS.format("b", 0), SHORT), "insufficient-quota", "not-yet"),
        (items(EXCESS.format("a", 0), SHORT.replace("cpu", "memory")), "too-large", "never"),
        (items("resource memory unavailable in ClusterQueue"), "resource-not-covered", "never"),
        (items("flavor b doesn't match node affinity", SHORT), "insufficient-quota", "not-yet"),
        (f"{items(SHORT)}; {items('flavor a not found', pod_set='b')}", "no-matching-flavor", "never"),
        (items(SHORT) + ". Pending the preemption of 2 workload(s)", "victims-draining", "not-yet"),
        (items(SHORT) + ". Preempting 1 workload(s) failed, will retry.", "preemption-not-made", "unknown"),
        (
            items(EXCESS.format("a", 0), "skipping flavor b as it is not in the nomination"),
            "too-large",
            "unknown",
        ),
        (items("flavor a not found", "the moon is wrong in flavor b"), "no-matching-flavor", "unknown"),
        ("Target flavor is below LastAcceptableFlavorName", "better-variant-runs", "not-tried"),
        (". Pending the migration of 1 workload(s)", "victims-draining", "not-yet"),
        ("other workloads in the cohort were prioritized", "another-went-first", "not-yet"),
        ("Workload no longer fits after processing another workload", "another-went-first", "not-yet"),
        ("Workload skipped because its premption calculations were invalidated", "another-went-first", "not-yet"),
        ("Workload has overlapping preemption targets with another workload", "another-went-first", "not-yet"),
        (
            "Workload has overlapping preemption targets with another workload, but will fit after these preemptions",
            "quota-held-by-evicted",
            "not-yet",
        ),
        ("Workload namespace doesn't match ClusterQueue selector", "namespace-not-selected", "never"),
        ("workload namespace doesn't match ClusterQueue selector", "namespace-not-selected", "never"),
        ("LocalQueue main doesn't exist", "missing-local-queue", "never"),
        ("LocalQueue main is terminating or missing", "missing-local-queue", "never"),
        ("LocalQueue main is inactive", "queue-stopped", "not-tried"),
        ("ClusterQueue gold not found", "missing-cluster-queue", "never"),
        ("ClusterQueue gold is inactive", "queue-inactive", "not-tried"),
        ("ClusterQueue gold is stopped", "queue-stopped", "not-tried"),
        ("resource validation failed: podSets.main.containers[0][cpu]", "invalid-request", "never"),
        ("didn't satisfy LimitRange constraints: podSets.main", "invalid-request", "never"),
        ("resources didn't satisfy LimitRange constraints: spec.podSets[0]", "invalid-request", "never"),
        ("waiting for all admitted workloads to be in PodsReady condition", "waiting-for-pods-ready", "not-yet"),
        ("Admission is gated by: example.com/budget", "gated", "not-tried"),
        ("Workload requires preemption, but it's gated", "gated", "not-tried"),
        ("A more favorable variant is already admitted", "better-variant-runs", "not-tried"),
        ("Exceeded the PodsReady timeout team-a/wl", "unknown", "unknown"),
        ("Workload is pending evaluation in the scheduling queue", "unknown", "unknown"),
    ],
)
def test_the_cause(message, cause, outlook):
    diagnosis = reported(message)
    assert (diagnosis.cause, diagnosis.outlook) == (cause, outlook)


def test_a_detailed_reason_counts_where_the_message_says_nothing():
    message = "Bypassed scheduling evaluation because an equivalent workload recently failed"
    assert reported(message, "WaitingForQuota").cause == "insufficient-quota"
    assert reported(message, "ExceedsMaxQuota").outlook == "unknown"


def test_the_amounts():
    assert read_pending(items(SHORT)).shortfalls == {("a", "cpu"): 1500}
    assert reported(items(EXCESS.format("a", 1))).shortfalls == ((("a", "cpu"), 3000, 9000, 6000),)


@pytest.mark.parametrize(
    ("message", "pod_sets", "cause", "outlook"),
    [
        (items(EXCESS.format("a", 4), EXCESS.format("b", 0)), ONE * 2, "too-large", "unknown"),
        (items(EXCESS.format("a", 0), EXCESS.format("b", 0)), ONE * 2, "too-large", "never"),
        (items(EXCESS.format("a", 4)), ONE * 2, "too-large", "never"),
        (items(EXCESS.format("a", 0)), (PodSet("main", 8, {}, min_count=6),), "insufficient-quota", "not-yet"),
        (items(EXCESS.format("a", 0)), (PodSet("main", 8, {}, min_count=7),), "too-large", "never"),
    ],
    ids=["an earlier pod set could move", "too large alone", "one flavor", "minCount fits", "minCount does not"],
)
def test_kueues_maximum_is_a_never_only_with_proof(message, pod_sets, cause, outlook):
    diagnosis = reported(message, pod_sets=pod_sets)
    assert (diagnosis.cause, diagnosis.outlook) == (cause, outlook)


@pytest.mark.parametrize(
    ("item", "kind", "detail"),
    [
        ("untolerated taint {spot true NoSchedule <nil>} in flavor a.b", "taint", "spot=true:NoSchedule"),
        ("untolerated taint {spot  NoExecute 2026-03-01 00:00:00 +0000 UTC} in flavor a.b", "taint", "spot:NoExecute"),
        ("flavor a.b doesn't match node affinity", "selector", None),
        ('Flavor "a.b" does not support TopologyAwareScheduling', "no-topology", None),
        ('Flavor "a.b" supports only TopologyAwareScheduling', "topology-only", None),
        ('Flavor "a.b" does not contain the requested level', "missing-level", None),
        ('Flavor "a.b" information missing in TAS cache', "missing-topology", None),
        ("skipping flavor a.b due to WorkloadAllowedResourceFlavorAnnotation annotation", "not-allowed", None),
        ("could not assign a.b flavor since the original workload is assigned: c", "not-allowed", None),
    ],
)
def test_a_flavor_that_is_ruled_out(item, kind, detail):
    assert reported(items(item)).mismatches == (("a.b", kind, detail, None),)


@pytest.mark.parametrize(
    ("item", "facts", "outlook"),
    [
        ('topology "dc" doesn\'t allow to fit any of 4 pod(s)', ("no-room", "dc", None, 0, 4, "pod"), "unknown"),
        ('topology "dc" allows to fit only 1 out of 3 slice(s)', ("no-room", "dc", None, 1, 3, "slice"), "unknown"),
        (
            'topology "dc" doesn\'t allow to fit; 2/4 slice(s) fit on level x.io/rack',
            ("no-room", "dc", "x.io/rack", 2, 4, "slice"),
            "unknown",
        ),
        ("no topology domains at level: x.io/rack", ("no-domains", None, "x.io/rack"), "never"),
        ("no requested topology level: x.io/row", ("missing-level", None, "x.io/row"), "never"),
        ("no requested topology level for slices: x.io/row", ("missing-level", None, "x.io/row"), "never"),
        ("podset slice topology a is above the podset topology b", ("invalid-request",), "never"),
        ("TAS Balanced Placement: Not enough slices to meet the threshold", ("not-placed",), "unknown"),
    ],
)
def test_a_topology(item, facts, outlook):
    diagnosis = reported(items(item))
    assert (diagnosis.cause, diagnosis.topology[: len(facts)], diagnosis.outlook) == ("topology", facts, outlook)


def test_the_nodes_that_were_left_out():
    excluded = 'Total nodes: 24; excluded: nodeSelector: 4, resource "cpu": 2, taint "spot=true:NoSchedule": 3'
    failure = reported(items(f'topology "dc" allows to fit only 1 out of 3 pod(s). {excluded}')).topology
    assert failure.nodes == 24
    assert failure.excluded == (("nodeSelector", None, 4), ("resource", "cpu", 2), ("taint", "spot=true:NoSchedule", 3))


@pytest.mark.parametrize(
    ("message", "kind", "name", "outlook"),
    [
        (
            "DeviceClass gpu.x.io is not mapped in DRA configuration for workload wl podset main: DeviceClass is not",
            "class-not-mapped",
            "gpu.x.io",
            "never",
        ),
        (
            CLAIM
            + 'Internal error: failed to get claim spec for ResourceClaimTemplate one in podset main: "one" not found',
            "template-missing",
            "one",
            "never",
        ),
        ("DynamicResourceAllocation feature does not support use of resource claims", "shared-claim", None, "never"),
        (
            "Workload uses DRA resources but the KueueDRAIntegration feature gate is not enabled",
            "dra-disabled",
            None,
            "never",
        ),
        (CLAIM + "ResourceClaimTemplate one: AdminAccess is not supported", "unsupported", "AdminAccess", "never"),
        (
            CLAIM + "insufficient matching devices for CEL selector in DeviceClass gpu.x.io: 1 device(s) match",
            "too-few-devices",
            "gpu.x.io",
            "unknown",
        ),
        (CLAIM + "Internal error: failed to list ResourceSlices: timeout", "other", None, "unknown"),
    ],
)
def test_a_device_claim(message, kind, name, outlook):
    diagnosis = reported(message, "Inadmissible")
    assert (diagnosis.cause, diagnosis.devices, diagnosis.outlook) == ("devices", (kind, name), outlook)
