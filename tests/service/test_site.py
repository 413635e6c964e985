"""Crawls the served pages of Kueue, Volcano and a disruption: all that is named is a link, and none is dead."""

import json
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from queuewhy.projector import ingest
from support.crawling import COMMAND_LINE, WORDS, Page, crawl
from support.processes import eventually
from support.recordings import new, volcano, with_pods
from support.renaming import leaked, secrets
from support.service import Service

LOOP, GANG, DRAIN = new("preemption-cycle"), volcano("02"), with_pods("node-drained")
CLUSTERS = {"both": (LOOP, GANG), "drained": (DRAIN,)}
AN_ID = re.compile(r"[0-9a-f]{12}")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    db = tmp_path_factory.mktemp("site") / "site.db"
    for cluster, recordings in CLUSTERS.items():
        for recording in recordings:
            ingest(db, recording.folder / "watch.jsonl.xz", cluster=cluster)
    with Service(db, "--no-watch", "--no-auth") as service:
        yield service.ready()


def keeps_the_period(path):
    return "last" not in parse_qs(urlsplit(path).query)


@pytest.fixture(scope="module")
def pages(service):
    return crawl(service, "/", follows=lambda path: keeps_the_period(path) and (path == "/" or "cluster=" in path))


def names_in(recording):
    """Of its jobs, queues and cohorts, as the watch has them."""
    objects = [json.loads(line)["object"] for line in recording.lines()]
    owners = [
        item["metadata"].get("ownerReferences", []) for item in objects if item["kind"] in ("Workload", "PodGroup")
    ]
    queues = {item["metadata"]["name"] for item in objects if item["kind"] in ("ClusterQueue", "Cohort", "Queue")}
    return {owner["name"] for of_one in owners for owner in of_one} | queues - {"default", "root"}


def test_every_job_queue_cohort_and_id_is_a_link(pages):
    names = set().union(*map(names_in, (LOOP, GANG, DRAIN)))
    for path, page in pages.items():
        unlinked = {word for word in WORDS.findall(page.unlinked) if word in names or AN_ID.fullmatch(word)}
        assert unlinked <= {page.heading}, path


def test_every_eviction_can_be_reached_and_its_link_opens_it(service, pages):
    evictions = service.api("evictions?queue=robotics-cq")["items"]
    assert len(evictions) == 3
    for eviction in evictions:
        for view in ("", "/namespaces/robotics-sim"):
            assert f"{view}/workloads/{eviction['id']}?cluster=both" in pages
    by_id = {path: match[1] for path in pages if (match := re.search(rf"/({AN_ID.pattern})\?", path))}
    assert {parse_qs(urlsplit(path).query)["cluster"][0] for path in by_id} == set(CLUSTERS)
    assert [path for path, incident in by_id.items() if f"eviction-{incident}" not in pages[path].opened] == []


def test_the_overview_shows_a_fix_once_it_has_been_found(service):
    """The circle needs the job of the lowest priority to reclaim from one of a higher."""
    overview = "/overview?cluster=both&scheduler=kueue&queue=robotics-cq"
    eventually(lambda: b"kubectl patch clusterqueue" in service.get(overview).data or time.sleep(0.5), 180)
    assert "reclaimWithinCohort=LowerPriority" in Page(service.get(overview).data.decode()).prose


def test_no_page_sends_its_reader_to_the_command_line(service, pages):
    dead_ends = "/overview?until=2020-01-01", "/overview?since=1d&until=2d", "/namespaces/robotics-sim/workloads/a/b"
    others = {path: Page(service.get(path).data.decode()) for path in (*dead_ends, "/overview", "/sign-in")}
    assert {path: found for path, page in (pages | others).items() if (found := COMMAND_LINE.findall(page.prose))} == {}


@pytest.mark.parametrize("recording", [LOOP, GANG], ids=str)
def test_a_tenants_pages_name_no_stranger_and_lead_only_to_its_own(pages, recording):
    for namespace, hidden in secrets(recording).items():
        own = [page for path, page in pages.items() if re.match(rf"/namespaces/{namespace}\b.*cluster=both", path)]
        assert own
        for page in own:
            assert not leaked(page.html, hidden)
            content = Page(page.html[page.html.index("<main>") :])
            assert [link for link in content.links if not link.startswith((f"/namespaces/{namespace}", "#"))] == []


def test_a_queues_link_leads_to_the_report_of_its_own_scheduler(pages):
    assert "Kueue" in pages["/overview?queue=robotics-cq&cluster=both"].text
    assert "Volcano" in pages["/overview?cohort=root&cluster=both"].text


def test_search_takes_a_pods_name_and_a_disruptions_id(service):
    job, pod = (DRAIN.expected["disruptions"][0][key] for key in ("job", "pod"))
    (disruption, *_) = service.api(f"workloads/{job}/explanation")["disruptions"]
    for text in (pod, disruption["incident"].upper()):
        assert re.search(rf"1 job\b.*/{job}\b", Page(service.get(f"/?q={text}").data.decode()).text, re.DOTALL)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/nowhere", 404, "There is no page at this address"),
        ("/namespaces/Not_One", 400, "not the name of a namespace"),
        ("/overview?since=lately", 400, "'lately' is not a time"),
        ("/overview?last=eon", 400, "not one that this site makes"),
        ("/overview?queue=typo", 404, 'No queue named "typo" was recorded'),
        ("/overview?cohort=&queue=&since=&until=", 200, "All queues"),
        ("/namespaces/quiet-team", 200, "No job of this namespace was recorded"),
    ],
)
def test_a_wrong_address_gets_plain_words_under_the_sites_header(service, path, status, words):
    response = service.get(path)
    page = Page(response.data.decode())
    assert (response.status, words in page.text, "/overview" in page.links) == (status, True, True)
