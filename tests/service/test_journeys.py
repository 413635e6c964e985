"""What people come to the site for, done by clicking in Chromium with scripts off, on a desktop and on a phone."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.recordings import new
from support.renaming import leaked, secrets
from support.service import Service

RECORDING = new("preemption-cycle")
# By Kueue's own record, the job was preempted 3 times, each time by the preemptor.
OWN, JOB, QUEUE, COHORT = "robotics-sim", "dexterous-hand-rl", "robotics-cq", "ml-platform"
OTHER, PREEMPTOR = "logistics-routing", "depot-forecast-east"
REVIEWS = ["tokenreviews", "subjectaccessreviews"]
HIDDEN = secrets(RECORDING)
WORKLOADS = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"], "verbs": ["get", "list"]}


@pytest.fixture(scope="module")
def site(shared_server, recorded):
    """The service may not read namespaces. Those here are newer than the recording, and so would be other teams'."""
    server = shared_server
    homes = {"owner": OWN, "stranger": OTHER, "admin": "operations", "nobody": "operations", "service": "operations"}
    tokens = {name: server.account(namespace, name) for name, namespace in homes.items()}
    for name in ("owner", "stranger", "admin"):
        server.grant(homes[name], name, everywhere=name == "admin", **WORKLOADS)
    server.grant("operations", "service", True, apiGroups=["*"], resources=REVIEWS, verbs=["create"])
    kubeconfig = server.kubeconfig("service", tokens["service"])
    with Service(recorded(RECORDING), "--no-watch", "--kubeconfig", kubeconfig) as service:
        yield SimpleNamespace(service=service.ready(), tokens=tokens)


class Visit:
    """One person's browser. Each page that it reaches must fit its width."""

    def __init__(self, context, site):
        self.page, self._site = context.new_page(), site
        self.page.set_default_timeout(20_000)

    def open(self, address):
        self.page.goto(address if "://" in address else self._site.service.url + address)
        return self

    def sign_in(self, name):
        self.page.get_by_label("Kubernetes token").fill(self._site.tokens.get(name, name))
        return self.press("Sign in")

    def search(self, text):
        self.page.get_by_label("Job, pod or id").fill(text)
        return self.press("Search")

    def press(self, name):
        return self._click(self.page.get_by_role("button", name=name, exact=True))

    def follow(self, name, within="body"):
        return self._click(self.page.locator(within).get_by_role("link", name=name, exact=True).first)

    def _click(self, target):
        with self.page.expect_navigation():
            target.click()
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"], self.page.url
        return self

    @property
    def title(self):
        return self.page.locator("h1").inner_text()

    @property
    def chosen(self):
        """What the controls are set to, less the sign that clears each."""
        return [text[:-1].strip() for text in self.page.locator(".chosen li").all_inner_texts()]

    def text(self, within="main"):
        return " ".join(self.page.locator(within).first.inner_text().split())

    def shows_incident(self, incident_id):
        """It is open, and on the screen."""
        incident = self.page.locator(f"#eviction-{incident_id}")
        expect(incident.get_by_text(incident_id).last).to_be_visible()
        expect(incident).to_be_in_viewport()
        return incident.inner_text()


@pytest.fixture(params=[{"width": 1280, "height": 800}, {"width": 390, "height": 800}], ids=["desktop", "phone"])
def visit(request, browser, site):
    """Gives a new browser, with no cookie, at an address."""
    contexts = []

    def at(address):
        contexts.append(browser.new_context(viewport=request.param, java_script_enabled=False))
        return Visit(contexts[-1], site).open(address)

    yield at
    for context in contexts:
        context.close()


def ids_of_the_jobs_evictions(site):
    answer = site.service.api(f"namespaces/{OWN}/workloads/{JOB}/explanation", site.tokens["owner"])
    return [eviction["id"] for eviction in answer["evictions"]]


def test_a_researcher_gets_from_signing_in_to_a_jobs_story_without_typing(visit):
    owner = visit("/sign-in").sign_in("owner")
    assert (owner.title, OWN in owner.text()) == ("My jobs", True)
    assert not leaked(owner.page.content(), HIDDEN[OWN])
    owner.follow(JOB)
    assert (owner.title, "3 times" in owner.text(".lead")) == (JOB, True)
    owner.follow(QUEUE)
    expect(owner.page.locator("#queues")).to_be_in_viewport()
    assert (OWN in owner.title, QUEUE in owner.text("#queues")) == (True, True)
    assert not leaked(owner.page.content(), HIDDEN[OWN])
    (cookie,) = owner.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert owner.press("Sign out").title == "Sign in"


def test_a_researcher_opens_an_earlier_eviction(visit, site):
    first = ids_of_the_jobs_evictions(site)[0]
    owner = visit(f"/namespaces/{OWN}").sign_in("owner").follow(JOB, "#jobs")
    owner.page.locator("#causes summary").first.click()
    assert "17:30:26" in owner.follow(first).shows_incident(first)


def test_search_takes_an_id_and_a_pods_name(visit, site):
    early = ids_of_the_jobs_evictions(site)[1]
    owner = visit("/").sign_in("owner").search(early).follow(JOB)
    owner.shows_incident(early)
    assert owner.follow("My jobs").search(f"{JOB}-x7k2p").follow(JOB).title == JOB
    assert "No job was recorded that matches" in owner.follow("My jobs").search(PREEMPTOR).text()


def test_an_administrator_narrows_the_overview_and_sees_what_is_set(visit):
    admin = visit("/overview").sign_in("admin")
    admin.page.get_by_label("Cohort", exact=True).select_option(COHORT)
    admin.page.get_by_label("Queue", exact=True).select_option(QUEUE)
    admin.page.get_by_label("From (UTC)").fill("2026-12-25T17:30:29")
    admin.page.get_by_label("To (UTC)").fill("2026-12-25T17:30:36")
    admin.press("Show")
    period = ["From 2026-12-25 17:30:29", "To 2026-12-25 17:30:36"]
    assert admin.chosen == [f"Cohort {COHORT}", f"Queue {QUEUE}", *period]
    assert admin.page.get_by_label("Queue", exact=True).input_value() == QUEUE
    in_period = [hit for hit in RECORDING.expected["preemptions"] if "17:30:29" <= hit["time"][11:] < "17:30:36"]
    assert int(admin.text("#preemptions")) == sum(hit["victim"]["cluster_queue"] == QUEUE for hit in in_period)
    admin.follow("Clear Queue")
    assert int(admin.text("#preemptions")) == sum(COHORT in hit["victim"]["path"] for hit in in_period)
    admin.follow("logistics-cq", "main")
    assert admin.chosen == ["Queue logistics-cq", *period]


def test_an_administrator_opens_an_incident_and_its_preemptor_and_passes_the_address_on(visit, site):
    admin = visit(f"/overview?queue={QUEUE}").sign_in("admin")
    incident_id = ids_of_the_jobs_evictions(site)[0]
    admin.page.locator("#incidents summary", has_text="17:30:26").click(position={"x": 4, "y": 12})
    assert "17:30:26" in admin.follow(incident_id, "#incidents").shows_incident(incident_id)
    address = admin.page.url
    assert admin.follow(f"{OTHER}/{PREEMPTOR}", f"#eviction-{incident_id}").title == PREEMPTOR

    owner = visit(address).sign_in("owner")
    owner.shows_incident(incident_id)
    assert (owner.title, leaked(owner.page.content(), HIDDEN[OWN])) == (JOB, set())

    stranger = visit(address).sign_in("stranger")
    assert (stranger.title, leaked(stranger.page.content(), HIDDEN[OTHER])) == ("Not allowed", set())


def test_a_refusal_says_who_is_signed_in_and_comes_back_after_signing_in_again(visit):
    visitor = visit("/").sign_in("not-a-token")
    assert "did not accept that token" in visitor.text()
    assert "You have no namespace here" in visitor.sign_in("nobody").text()
    visitor.open(f"/namespaces/{OWN}/workloads/{JOB}")
    assert (visitor.title, "operations:nobody" in visitor.text("nav")) == ("Not allowed", True)
    assert visitor.follow("sign in as someone else").sign_in("stranger").title == "Not allowed"
    assert visitor.press("Sign out").sign_in("owner").title == JOB
    visitor.open(f"/namespaces/{OWN}/workloads/{JOB}x")
    assert (visitor.title, f"{OWN}:owner" in visitor.text("nav")) == ("Not found", True)
    assert visitor.follow(JOB).title == JOB
