"""Kueue's feature gates, by what our rules make of each. They are listed in pkg/features/kube_features.go."""

from collections.abc import Mapping

# Each of these switches one trait of a `Behaviour`.
GATES = {
    "AdmissionFairSharing": "admission_fair_sharing",
    "FairSharingPreemptWithinNominal": "reclaims_within_nominal",
    "FairSharingPrioritizeNonBorrowing": "non_borrowers_first",
    "FlavorFungibility": "flavor_fungibility",
    "FlavorFungibilityImplicitPreferenceDefault": "implicit_preference",
    "FlavorFungibilityPreserveScanProgress": "keeps_flavor_scan",
    "LendingLimit": "lending_limits",
    "PartialAdmission": "partial_admission",
    "PrioritizePreemptorWorkloads": "preemptors_first",
    "PriorityBoost": "priority_boost",
    "PrioritySortingWithinCohort": "priority_across_queues",
    "RecomputeAssignmentUponPreemptionTargetsOverlap": "recomputes_overlaps",
    "SchedulerTimestampPreemptionBuffer": "timestamp_buffer",
    "SchedulingEquivalenceHashing": "parks_by_shape",
    "TASHandleOverlappingFlavors": "flavors_share_nodes",
    "TASProfileMixed": "packs_unconstrained",
    "TASRecomputeAssignmentWithinSchedulingCycle": "recomputes_places",
}
# Our rules hold only while each of these has this value.
_ASSUMED = {
    "ConfigurableResourceTransformations": True,
    "HierarchicalCohorts": True,
    "KeepQuotaForProvReqRetry": False,
    "MultiplePreemptions": True,
    "QuotaCheckStrategy": True,
    "ReclaimablePods": True,
    "SchedulerLibraryIntegration": False,
    "SchedulerLongRequeueInterval": False,
    "TopologyAwareScheduling": True,
}
# The rest leave quota decisions alone, or do nothing that the objects do not show. Each word is the start of a name.
_HARMLESS = """
    AdmissionCheckValidation AdmissionGatedBy AssignQueueLabels CleanupProvisioningRequests ConcurrentAdmission
    CustomMetricLabels DRA DeferRayService DisableWaitForPodsReady DynamicResourceAllocation ElasticJobs ExposeFlavors
    FailureRecoveryPolicy FastQuotaRelease FinishOrphanedWorkloads KueueDRA LWS
    LocalQueueDefaulting LocalQueueMetrics ManagedJobsNamespaceSelector Metric MultiKueue ObjectRetentionPolicies
    PodIntegration PropagateBatchJobLabels ProvisioningACC QueueVisibility RejectUpdatesToCQ RemoveFinalizers
    SanitizePodSets ShortWorkloadNames SkipAncestorCheck SkipFinalizers SkipReassignment
    SparkApplication TAS TLSOptions UnadmittedWorkloads ValidateRayAndSpark VectorizedResourceRequests
    VisibilityOnDemand WorkloadIdentifier WorkloadPriorityClassDefaulting WorkloadRequestUseMergePatch
    WorkloadResourceRequestsSummary WorkloadValidat
"""


def unmodelled(gates: Mapping[str, bool]) -> tuple[str, ...]:
    """Those that are set so that Kueue may decide otherwise than our rules. A gate that we do not know may."""
    harmless = tuple(_HARMLESS.split())
    others = (gate for gate in gates if gate not in GATES and not gate.startswith(harmless))
    return tuple(sorted(gate for gate in others if gates[gate] != _ASSUMED.get(gate)))
