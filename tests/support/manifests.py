"""Manifests of jobs that have yet to be submitted."""

from .cluster import GPU

PREFIX = "kueue.x-k8s.io/"


def template(gpus=1, annotations=None, **spec):
    containers = [{"name": "main", "image": "example.org/work:1", "resources": {"limits": {GPU: gpus}}}]
    return {"metadata": {"annotations": annotations}, "spec": {"containers": containers, **spec}}


def of_kind(api_version, kind, spec, queue="main", annotations=None, **labels):
    """A label is given as `priority_class="high"`."""
    labels = {PREFIX + key.replace("_", "-"): value for key, value in {"queue_name": queue, **labels}.items() if value}
    metadata = {"name": "train", "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def job(gpus=1, pods=1, spec=None, **metadata):
    return of_kind("batch/v1", "Job", {"parallelism": pods, "template": template(gpus), **(spec or {})}, **metadata)
