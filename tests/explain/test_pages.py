"""The pages, as a browser shows them."""

from collections import Counter

import pytest
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import ask, run
from support.recordings import SOAKS, new, sample, volcano

MARKUP = "</title></style></svg><img src=x onerror=alert(1)>\"'><script>alert(1)</script>"


@pytest.fixture
def opened(browser, tmp_path):
    """Opens what a command writes on a phone, with every part unfolded, and checks what holds for all pages."""

    def open_page(db, *words):
        path = tmp_path / "page.html"
        path.write_bytes(
            run(*words, *(["--out", "-"] if words[0] == "report" else ["-o", "html"]), "--db", db).stdout_bytes
        )
        page, trouble = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert trouble == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("script, img, iframe, [style]").count() == 0
        return page

    yield open_page
    for context in browser.contexts:
        context.close()


def figures(page, selector):
    return [float(text.replace(",", "")) for text in page.locator(selector).all_text_contents()]


@pytest.mark.parametrize("recording", [*SOAKS, new("multi-victim"), volcano("08")], ids=str)
def test_every_total_equals_stats(opened, recorded, recording):
    page, stats = opened(recorded(recording), "report"), ask(recorded(recording), "stats")
    truth = recording.expected["preemptions" if recording.scheduler == "kueue" else "evictions"]
    assert figures(page, "#preemptions") == [stats["total"]["count"]] == [len(truth)]
    assert figures(page, "#over-time td[data-label=evictions]") == [
        r["count"] for r in [*stats["rows"], stats["total"]]
    ]
    assert sum(figures(page, ".matrix td strong")) == stats["total"]["count"]
    bars = Counter()
    for count, reason, *_ in map(str.split, page.locator("#over-time .bar title").all_text_contents()):
        bars[reason] += int(count)
    assert bars == {row["reason"]: row["count"] for row in stats["rows"]}
    per_hour = {"hours": 1, "minutes": 60, "seconds": 3600}[page.inner_text("#lost + span").split()[0].split("-")[1]]
    assert figures(page, "#lost")[0] / per_hour == pytest.approx(stats["total"]["lost"][0]["hours"], rel=0.01)


def test_volcanos_pages_use_volcanos_words(opened, recorded):
    db = recorded(volcano("06"))
    for words in (["report"], ["report", "-n", "clickmint"], ["why", "uplift-eval", "--admin"]):
        text = opened(db, *words).evaluate("document.body.textContent")
        assert "deserve" in text
        assert [word for word in ("Kueue", "cohort", "nominal", "borrow") if word in text] == []


def test_other_evictions_stand_apart(opened, recorded):
    page = opened(recorded(new("evicted-queue-stopped")), "report")
    assert (figures(page, "#preemptions"), figures(page, "#others")) == ([0], [3])


def test_a_tenants_report_has_a_lane_for_each_job(opened, recorded):
    soak = SOAKS[0]
    page = opened(recorded(soak), "report", "-n", "vfx-studio")
    assert page.locator(".lane").count() == len(soak.expected["tenants"]["vfx-studio"]["jobs"])
    own = [each for each in soak.expected["preemptions"] if each["victim"]["namespace"] == "vfx-studio"]
    assert figures(page, "#preemptions") == [len(own)]


def test_a_jobs_page_says_what_the_text_says(opened, db):
    page = opened(reclaimed().ingest(db), "why", "llama", "-n", "team-a")
    assert page.inner_text(".lead") == ask(db, "why", "llama", "-n", "team-a")["summary"]
    assert "at most 240 GPU-hours" in page.inner_text("[id^=eviction-] dl")


def test_an_earlier_eviction_opens_under_its_cause(opened, recorded):
    recording = new("preempted-repeatedly")
    victim = recording.expected["preemptions"][0]["victim"]
    words = "why", victim["job"], "-n", victim["namespace"]
    page, earlier = opened(recorded(recording), *words), ask(recorded(recording), *words)["evictions"][1]
    page.reload()
    assert not page.is_visible(f"#eviction-{earlier['id']} dl")
    page.click(f"#causes > details:has(#eviction-{earlier['id']}) > summary")
    page.click(f"#eviction-{earlier['id']} > summary")
    assert earlier["summary"] in page.inner_text(f"#eviction-{earlier['id']}")


def test_on_a_phone_a_tenants_report_leads_with_the_advice_and_the_jobs(opened, recorded):
    page = opened(recorded(SOAKS[0]), "report", "-n", "vfx-studio")
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("#advice", "#jobs", ".figures", ".lanes")]
    assert tops == sorted(tops)
    assert tops[0] < 800


def test_on_a_phone_a_wide_table_keeps_its_row_names_in_view(opened, recorded):
    page = opened(recorded(SOAKS[0]), "report")
    frame = page.locator(".scroll:has(.matrix)")
    assert frame.evaluate("frame => { frame.scrollLeft = frame.scrollWidth; return frame.scrollLeft }") > 100
    name = frame.locator("tbody tr > :first-child").first
    assert name.bounding_box()["x"] == pytest.approx(frame.bounding_box()["x"], abs=5)


def test_an_incident_opens_by_keyboard(opened, db):
    page = opened(reclaimed().ingest(db), "report")
    page.reload()
    page.focus("#incidents summary")
    assert not page.is_visible("#incidents dl")
    page.keyboard.press("Enter")
    assert "reproduced" in page.inner_text("#incidents dl")


def test_markup_stays_text(opened, db):
    cluster = Cluster()
    cluster.team(MARKUP, cohort=f"c{MARKUP}", withinClusterQueue="LowerPriority")
    cluster.run(f"a{MARKUP}", MARKUP)
    cluster.submit(f"b{MARKUP}", MARKUP, priority=9)
    cluster.wait(HOUR)
    cluster.preempt(f"a{MARKUP}", f"b{MARKUP}", f"r{MARKUP}", f"m{MARKUP}")
    cluster.ingest(db)
    uid = cluster.workload(f"a{MARKUP}")["metadata"]["uid"]
    (eviction,) = ask(db, "evictions")["items"]
    assert eviction["workload"]["uid"] == uid
    for words in (["report"], ["report", "-n", MARKUP], ["why", eviction["id"], "--admin"]):
        text = opened(db, *words).inner_text("body")
        assert f"a{MARKUP}" in text
        assert f"r{MARKUP}" in text


@pytest.mark.parametrize("view", [[], ["-n", "team-a"]], ids=["administrator", "tenant"])
def test_an_empty_database_or_period_says_what_to_do(opened, db, view):
    run("ingest", sample("kubectl-get-empty-workloads.json"), "--db", db)
    assert "queuewhy ingest kueue.json" in opened(db, "report", *view).inner_text("main")
    text = opened(reclaimed().ingest(db), "report", "--since", at(99 * HOUR), *view).inner_text("main")
    assert "The recording runs from 00:00:00 UTC on 2026-03-01 to 06:00:00 UTC on 2026-03-02" in text


@pytest.mark.parametrize("name", ["snapshot-readmitted.json", "events-v1.json", "kubectl-watch.json"])
def test_a_partial_recording_is_not_called_complete(opened, db, name):
    run("ingest", sample(name), "--db", db)
    page = opened(db, "report")
    assert page.locator(".note").count()
    assert "no known gap" not in page.inner_text("main")
    opened(db, "why", "variant-calling-chr7", "-n", "genomics-lab")


def test_a_whatif_page_charts_what_the_json_says(opened, recorded):
    words = "whatif", "--set", "*.reclaimWithinCohort=Never"
    page, answer = opened(recorded(new("multi-victim")), *words), ask(recorded(new("multi-victim")), *words)
    assert page.inner_text(".lead") == answer["summary"]
    tips = page.locator("figure").first.locator("title").all_text_contents()
    assert sum(int(tip.split()[-1]) for tip in tips if "baseline" in tip) == len(
        new("multi-victim").expected["preemptions"]
    )


def test_markup_in_a_whatif_stays_text(opened, db):
    page = opened(reclaimed(victim=MARKUP).ingest(db), "whatif", "--set", f"team-b.cohort={MARKUP}")
    assert (
        page.inner_text("main").count(MARKUP) == 4
    )  # as the change and its new cohort, and as a job that is spared and is not admitted
