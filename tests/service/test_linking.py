"""Which words of a page become links."""

import re

import pytest
from queuewhy.explain.answers.base import Workload
from queuewhy.explain.answers.findings import Evidence
from queuewhy.explain.directory import Directory
from queuewhy.service.web.linking import with_links
from queuewhy.service.web.site import Site
from queuewhy.service.web.targets import targets_of

JOBS = [
    Workload(namespace="vision", name="job-train-1a2b3", uid="u1", job="train"),
    Workload(namespace="speech", name="job-train-4c5d6", uid="u2", job="train"),
    Workload(namespace="speech", name="job-tune-7-8e9f0", uid="u3", job="tune-7"),
]
ID = "123456789012"  # One id in 280 has no letter.
DIRECTORY = Directory(
    [], [], ["speech", "vision"], dict.fromkeys(["amp", "batch", "vision"], "kueue"), {"labs": "kueue"}
)
TARGETS = targets_of(Site(), [Evidence(workloads=JOBS, evictions=[ID])], DIRECTORY)
TABLE = '<table><tr><th scope="col">namespace</th><th scope="col">queue</th><th scope="col">flavor</th></tr>'


@pytest.mark.parametrize(
    ("html", "addresses"),
    [
        ("tune-7 made room for vision/train.", ["/workloads/u3", "/workloads/u1"]),
        ("tune-77, tune-7-worker and ads/tune-7", []),
        ("train", ["/?q=train"]),
        (f"see {ID}, not ba9876543210", [f"/workloads/{ID}#eviction-{ID}"]),
        ('<a data-key="u2">train</a> <a data-key="gone">that</a>', ["/workloads/u2"]),
        ("the batch scheduler stopped it in batch", ["/overview?queue=batch"]),
        ("queue vision, namespace vision, flavor vision", ["/overview?queue=vision", "/namespaces/vision"]),
        (f"{TABLE}<tr>{'<td>vision</td>' * 3}</tr></table>", ["/namespaces/vision", "/overview?queue=vision"]),
        ("labs/vision", ["/overview?cohort=labs", "/overview?queue=vision"]),
        ('<h1>tune-7</h1><svg><title>tune-7</title></svg><p title="tune-7">this &amp; that</p>', []),
    ],
)
def test_a_name_leads_to_the_thing_that_it_names(html, addresses):
    linked = with_links(html, TARGETS)
    assert re.findall(r'href="([^"]*)"', linked) == addresses
    assert re.sub(r"</?a\b[^>]*>", "", linked) == re.sub(r"</?a\b[^>]*>", "", html)


def test_links_keep_the_cluster_and_the_period():
    targets = targets_of(Site("east"), [], DIRECTORY, {"last": "day"})
    assert with_links("labs", targets) == '<a href="/overview?cohort=labs&amp;last=day&amp;cluster=east">labs</a>'
