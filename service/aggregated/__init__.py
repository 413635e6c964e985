"""The aggregated API: explanations as a Kubernetes resource, which the API server passes on to kubectl."""

GROUP, VERSION = "queuewhy.io", "v1alpha1"
KIND, RESOURCE = "Explanation", "explanations"
API_VERSION = f"{GROUP}/{VERSION}"
ROOT = f"/apis/{API_VERSION}"
SEPARATOR = ":"  # A name in a path cannot hold a slash, so KIND/NAME is written KIND:NAME.
