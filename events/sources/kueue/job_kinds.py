"""The pod sets that Kueue makes of each kind of job. Each function mirrors one `PodSets` in pkg/controller/jobs."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..objects import Metadata, Object, Quantities, Shape
from ..pod_specs import Count, PodSpec

PREFIX = "kueue.x-k8s.io/"
# What KubeRay gives the containers that it adds.
_RAY_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}}
_RAY_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}


class TemplateSpec(PodSpec, frozen=True):
    priority_class_name: str = ""
    runtime_class_name: str = ""


class Template(Shape, frozen=True):
    metadata: Metadata = Metadata()
    spec: TemplateSpec = TemplateSpec()


class Pods(NamedTuple):
    """Some pods of one template."""

    name: str
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    template: Template
    min_count: int | None = None


class Job(NamedTuple):
    pods: list[Pods]
    is_suspended: bool = False
    pod_priority_class: str = ""  # where the kind has a field of its own for it
    caveats: tuple[str, ...] = ()  # as the codes of notes


class _JobSpec(Shape, frozen=True):
    template: Template
    parallelism: Count = 1
    completions: Count | None = None
    suspend: bool = False

    @property
    def pods(self) -> int:
        return self.parallelism if self.completions is None else min(self.parallelism, self.completions)


def _job(obj: Object) -> Job:
    spec, fewest = obj.spec_as(_JobSpec), whole_number(obj.metadata.annotation(f"{PREFIX}job-min-parallelism"))
    return Job([Pods("main", spec.pods, spec.template, fewest)], spec.suspend)


class _JobTemplate(Shape, frozen=True):
    spec: _JobSpec


class _ReplicatedJob(Shape, frozen=True):
    name: str
    template: _JobTemplate
    replicas: Count = 1


class _JobSetSpec(Shape, frozen=True):
    replicated_jobs: tuple[_ReplicatedJob, ...]
    suspend: bool = False


def _job_set(obj: Object) -> Job:
    spec = obj.spec_as(_JobSetSpec)
    jobs = ((job.name, job.replicas, job.template.spec) for job in spec.replicated_jobs)
    return Job([Pods(name, replicas * job.pods, job.template) for name, replicas, job in jobs], spec.suspend)


def _pod(obj: Object) -> Job:
    metadata = obj.metadata
    template = Template(metadata, obj.spec_as(TemplateSpec))
    if not (metadata.label(f"{PREFIX}pod-group-name") or metadata.annotation(f"{PREFIX}pod-group-name")):
        return Job([Pods("main", 1, template)])
    size = whole_number(metadata.annotation(f"{PREFIX}pod-group-total-count"))
    if not size:
        raise ValueError(f"a pod of a group needs the annotation {PREFIX}pod-group-total-count")
    return Job([Pods("main", size, template)], caveats=("pod-group",) if size > 1 else ())


class _RayHead(Shape, frozen=True):
    template: Template


class _RayWorkers(Shape, frozen=True):
    group_name: str
    template: Template
    replicas: Count = 0
    num_of_hosts: Count = 1


class _RayAutoscaler(Shape, frozen=True):
    resources: dict[str, Quantities] | None = None


class _RayCluster(Shape, frozen=True):
    head_group_spec: _RayHead
    worker_group_specs: tuple[_RayWorkers, ...] = ()
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: _RayAutoscaler = _RayAutoscaler()


class _RayJobSpec(Shape, frozen=True):
    ray_cluster_spec: _RayCluster | None = None
    cluster_selector: dict[str, str] = {}
    submission_mode: str = "K8sJobMode"
    submitter_pod_template: Template | None = None
    shutdown_after_job_finishes: bool = False
    suspend: bool = False


def _ray_job(obj: Object) -> Job:
    spec = obj.spec_as(_RayJobSpec)
    cluster = spec.ray_cluster_spec
    if cluster is None or spec.cluster_selector:
        raise ValueError("Kueue queues a RayJob only if that has a rayClusterSpec, and no clusterSelector")
    head = cluster.head_group_spec.template
    if cluster.enable_in_tree_autoscaling:
        resources = cluster.autoscaler_options.resources
        head = _with_container(head, _RAY_AUTOSCALER if resources is None else resources)
    if spec.submission_mode == "SidecarMode":
        head = _with_container(head, _RAY_SUBMITTER)
    pods = [Pods("head", 1, head)]
    for group in cluster.worker_group_specs:
        pods.append(Pods(group.group_name, group.replicas * max(1, group.num_of_hosts), group.template))
    if spec.submission_mode == "K8sJobMode":
        pods.append(Pods("submitter", 1, spec.submitter_pod_template or _with_container(Template(), _RAY_SUBMITTER)))
    return Job(pods, spec.suspend, caveats=() if spec.shutdown_after_job_finishes else ("ray-cluster-stays",))


def _with_container(template: Template, resources: object) -> Template:
    added = msgspec.convert({"containers": [{"resources": resources}]}, PodSpec).containers
    return replace(template, spec=replace(template.spec, containers=template.spec.containers + added))


class _Replicas(Shape, frozen=True):
    template: Template
    replicas: Count = 1


class _SchedulingPolicy(Shape, frozen=True):
    priority_class: str = ""


class _RunPolicy(Shape, frozen=True):
    scheduling_policy: _SchedulingPolicy = _SchedulingPolicy()
    suspend: bool = False


class _PyTorchSpec(Shape, frozen=True):
    pytorch_replica_specs: dict[str, _Replicas]
    run_policy: _RunPolicy = _RunPolicy()


def _pytorch_job(obj: Object) -> Job:
    spec = obj.spec_as(_PyTorchSpec)
    roles = spec.pytorch_replica_specs
    if roles.keys() - {"Master", "Worker"}:
        raise ValueError("its pytorchReplicaSpecs may hold only Master and Worker")
    pods = [Pods(role, roles[role].replicas, roles[role].template) for role in sorted(roles)]
    return Job(pods, spec.run_policy.suspend, spec.run_policy.scheduling_policy.priority_class)


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 10 else None


READERS: dict[str, Callable[[Object], Job]] = {
    "Job": _job,
    "JobSet": _job_set,
    "Pod": _pod,
    "RayJob": _ray_job,
    "PyTorchJob": _pytorch_job,
}
