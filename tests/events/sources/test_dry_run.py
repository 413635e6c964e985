import lzma

import pytest
from support.commands import ask, run
from support.recordings import fault_file


@pytest.mark.parametrize(("options", "quota"), [('"dryRun":["All"]', ["8"]), ('"dryRun":[]', [])])
def test_a_deletion_counts_unless_its_body_asks_for_a_dry_run(db, options, quota):
    audit_log = lzma.decompress(fault_file("dry-run-delete", "audit").read_bytes()).decode()
    run("ingest", "-", "--db", db, stdin=audit_log.replace('"dryRun":["All"]', options))
    cohorts = [queue for queue in ask(db, "state")["queues"] if queue["name"] == "org"]
    assert [use["nominal"] for cohort in cohorts for use in cohort["resources"] if use["nominal"] != "0"] == quota
