"""The answer types that belong to no scheduler: what a type checker sees, and what a scheduler gets for nothing."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from queuewhy.events import QueuewhyError
from queuewhy.events.database import open_for_reading
from queuewhy.explain import AdminExplanation, TenantExplanation
from queuewhy.explain.explainer import Explainer
from queuewhy.explain.lookup import find
from queuewhy.explain.periods import Period
from queuewhy.explain.reports.administrator import admin_report
from queuewhy.explain.reports.tenant import tenant_report
from queuewhy.explain.selection import Selection
from queuewhy.explain.viewer import AdminViewer, tenant_viewer
from queuewhy.explain.whatif.proposal import Proposal
from queuewhy.projector.kueue.history import KueueHistory
from queuewhy.projector.queries.streams import recorded_streams
from support.recordings import new

ROOT = Path(__file__).parents[2]
RECORDING = new("in-clusterqueue")
PREEMPTION = RECORDING.expected["preemptions"][0]
PROGRAM = """
from typing import assert_type

from queuewhy.explain import AdminExplanation, TenantExplanation, connect

with connect("queuewhy.db") as records:
    answer = assert_type(records.tenant("team").why("job"), TenantExplanation)
    assert_type(answer.namespace, str)
    assert_type(answer.evictions[0].preemption_reason, str | None)
    if answer.pending:
        print(answer.pending.cause, answer.pending.outlook, answer.pending.shortfalls[0].amount)
    full = assert_type(records.administrator().why("job"), AdminExplanation)
    assert_type(full.evictions[0].message, str)
    answer.evictions[0].message
"""


class MinimalExplainer(Explainer):
    def __init__(self, db, stream, watched_until=None):
        self.history = KueueHistory(db, stream, watched_until)


@pytest.fixture
def explainer(recorded):
    with closing(open_for_reading(recorded(RECORDING))) as db:
        yield MinimalExplainer(db, recorded_streams(db)[0])


def test_a_type_checker_sees_an_explanations_fields(tmp_path):
    (tmp_path / "queuewhy").symlink_to(ROOT)
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "program.py"]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout)
    lines = PROGRAM.splitlines()
    refused = [lines[problem["range"]["start"]["line"]].strip() for problem in report["generalDiagnostics"]]
    assert refused == ["answer.evictions[0].message"]


def test_a_minimal_scheduler_explains_a_workload_to_each_viewer(explainer):
    history, row, *_ = find([AdminViewer(explainer.history)], PREEMPTION["victim"]["uid"])
    tenant = explainer.why(tenant_viewer(history, row.namespace), row, None, Period())
    admin = explainer.why(AdminViewer(history), row, None, Period())
    assert (type(tenant), type(admin)) == (TenantExplanation, AdminExplanation)
    assert tenant.summary.startswith(PREEMPTION["victim"]["job"])
    assert "It was preempted at " in tenant.summary
    assert tenant.evictions[0].preemptor is None
    assert admin.evictions[0].preemptor.uid == PREEMPTION["preemptor"]["uid"]
    eviction = explainer.incident(tenant.evictions[0])
    assert (eviction.lead, dict(eviction.rows)["reason"]) == (tenant.evictions[0].summary, "InClusterQueue")


def test_a_minimal_scheduler_admits_that_it_does_not_know_why_a_job_waits(recorded):
    with closing(open_for_reading(recorded(new("pending-misconfigured")))) as db:
        explainer = MinimalExplainer(db, recorded_streams(db)[0])
        history, row, *_ = find([AdminViewer(explainer.history)], "bitext-distill-xl")
        answer = explainer.why(tenant_viewer(history, "translate-nmt"), row, None, Period())
    section, *_ = explainer.present(answer)
    assert (answer.summary, dict(section.rows)["cause"]) == ("bitext-distill-xl is waiting.", "unknown (derived)")


def test_a_minimal_scheduler_gets_reports_and_a_clear_refusal_of_the_rest(explainer):
    victim = PREEMPTION["victim"]
    own = tenant_report(explainer, tenant_viewer(explainer.history, victim["namespace"]), Period(), None)
    assert victim["uid"] in [job.workload.uid for job in own.jobs if job.evictions]
    report = admin_report(explainer, Selection(), None)
    assert len(report.incidents) == len(RECORDING.expected["preemptions"])
    assert victim["cluster_queue"] in [row[0] for row in explainer.tree_table(report.tree).rows]
    assert explainer.lint(None).findings == []
    with pytest.raises(QueuewhyError, match="no what-if"):
        explainer.whatif(0, 1, Proposal([], None, []), None, print)
