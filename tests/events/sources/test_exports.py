"""One real audit log, as each cloud exports it. Every form must give the log that the API server's own file gives."""

import csv
import gzip
import io
import json
import random
import subprocess
from datetime import datetime

import pytest
import yaml
from queuewhy.projector import ingest
from support.commands import COMMAND, ask, run
from support.recordings import fault_file, sample

ENTRIES = [json.loads(line) for line in gzip.decompress(sample("audit.log").read_bytes()).splitlines()]
NEWEST_FIRST = ENTRIES[::-1]
SHUFFLED = random.Random(1).sample(ENTRIES, len(ENTRIES))
AKS_ID = "/subscriptions/0/resourceGroups/ml/providers/Microsoft.ContainerService/managedClusters/{}"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def batches(entries):
    return [entries[start : start + 50] for start in range(0, len(entries), 50)]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return "\ufeff" + text.getvalue()


def gke(entry, cluster="prod"):
    target = entry["objectRef"]
    group, subresource = target.get("apiGroup", "core"), target.get("subresource")
    namespace = ["namespaces", target["namespace"]] if "namespace" in target else []
    path = [group, target["apiVersion"], *namespace, target["resource"], target.get("name"), subresource]
    method = [*reversed(group.split(".")), target["apiVersion"], target["resource"], subresource, entry["verb"]]
    bodies = {key: entry[f"{key}Object"] for key in ("request", "response") if f"{key}Object" in entry}
    payload = {
        "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
        "authenticationInfo": {"principalEmail": entry["user"]["username"]},
        "methodName": ".".join(filter(None, method)),
        "resourceName": "/".join(filter(None, path)),
        "serviceName": "k8s.io",
        "status": {} if entry["responseStatus"]["code"] < 300 else {"code": 10},
        **json.loads(json.dumps(bodies), parse_int=float),
    }
    return {
        "insertId": entry["auditID"][::-1],
        "logName": "projects/p/logs/cloudaudit.googleapis.com%2Factivity",
        "operation": {"id": entry["auditID"], "producer": "k8s.io", "first": True, "last": True},
        "protoPayload": payload,
        "resource": {"type": "k8s_cluster", "labels": {"cluster_name": cluster}},
        "timestamp": entry["stageTimestamp"],
    }


def cloudwatch(entry):
    milliseconds = int(datetime.fromisoformat(entry["stageTimestamp"]).timestamp() * 1000)
    return {"timestamp": milliseconds, "message": json.dumps(entry)}


def firehose(entries, stream="kube-apiserver-audit-1"):
    envelope = {"messageType": "DATA_MESSAGE", "logGroup": "/aws/eks/prod/cluster", "logStream": stream}
    return json.dumps(envelope | {"logEvents": [{"id": "1", **cloudwatch(entry)} for entry in entries]})


def insights(entry):
    return {"@timestamp": entry["stageTimestamp"], "@message": json.dumps(entry)}


def aks(entry, category="kube-audit"):
    properties = {"log": json.dumps(entry) + "\n", "stream": "stdout", "pod": "kube-apiserver-1"}
    return {"category": category, "resourceId": AKS_ID.format("prod").upper(), "properties": properties}


def aks_row(entry, cell=lambda value: value):
    objects = ("user", "objectRef", "responseStatus", "requestObject", "responseObject")
    return {
        "AuditId": entry["auditID"],
        "Stage": entry["stage"],
        "Verb": entry["verb"],
        "RequestUri": entry["requestURI"],
        "StageReceivedTime": entry["stageTimestamp"].replace("Z", "0Z"),
        "_ResourceId": AKS_ID.format("prod"),
        **{key[0].upper() + key[1:]: cell(entry.get(key)) for key in objects},
    }


def az_row(entry):
    return aks_row(entry, lambda value: json.dumps(value) if value else "None")


EXPORTS = {
    "shuffled": lambda: lines(SHUFFLED),
    "webhook": lambda: lines({"kind": "EventList", "items": batch} for batch in batches(ENTRIES)),
    "gcloud json": lambda: json.dumps([gke(entry) for entry in NEWEST_FIRST], indent=2),
    "gcloud yaml": lambda: yaml.dump_all(map(gke, NEWEST_FIRST), Dumper=yaml.CSafeDumper, explicit_start=True),
    "cloud storage sink": lambda: lines(map(gke, SHUFFLED)),
    "cloud logging api": lambda: json.dumps({"entries": list(map(gke, ENTRIES)), "nextPageToken": "a"}),
    "filter-log-events": lambda: json.dumps({"events": list(map(cloudwatch, ENTRIES))}, indent=4),
    "logs tail": lambda: "".join(f"{e['stageTimestamp']} kube-apiserver-audit-1 {json.dumps(e)}\n" for e in ENTRIES),
    "firehose": lambda: "".join(map(firehose, batches(SHUFFLED))),
    "insights results": lambda: json.dumps(
        {"results": [[{"field": key, "value": value} for key, value in insights(e).items()] for e in NEWEST_FIRST]},
        indent=4,
    ),
    "insights json": lambda: json.dumps([{"@message": entry} for entry in NEWEST_FIRST], indent=4),
    "insights csv": lambda: as_csv([insights(entry) for entry in NEWEST_FIRST]),
    "event hubs": lambda: lines({"records": list(map(aks, batch))} for batch in batches(SHUFFLED)),
    "AKSAudit": lambda: lines(map(aks_row, SHUFFLED)),
    "AKSAudit from az": lambda: json.dumps(list(map(az_row, SHUFFLED)), indent=2),
    "AKSAudit from the api": lambda: json.dumps(
        {
            "tables": [
                {
                    "columns": [{"name": name} for name in az_row(ENTRIES[0])],
                    "rows": [list(az_row(entry).values()) for entry in SHUFFLED],
                }
            ]
        }
    ),
    "AzureDiagnostics csv": lambda: as_csv([{"Category": "kube-audit", "log_s": json.dumps(e)} for e in SHUFFLED]),
}


@pytest.fixture(scope="module")
def right_log(tmp_path_factory):
    ingest(db := tmp_path_factory.mktemp("audit") / "right.db", sample("audit.log"))
    assert ask(db, "audit")["verdicts"]["reproduced"] == 1
    return ask(db, "log", "verify")


def saved(db, text, name="export"):
    db.with_name(name).write_text(text)
    return db.with_name(name)


@pytest.mark.parametrize("route", EXPORTS)
def test_each_route_gives_the_same_log(db, right_log, route):
    assert run("ingest", saved(db, EXPORTS[route]()), "--db", db).stderr == ""
    assert ask(db, "log", "verify") == right_log


@pytest.mark.parametrize("name", ["gke", "aks", "eks-s3", "audit-newest-first"])
def test_compressed_exports(db, right_log, name):
    assert run("ingest", fault_file("exports", name), "--db", db).stderr == ""
    assert ask(db, "log", "verify") == right_log


@pytest.mark.parametrize("text", [lambda: lines(NEWEST_FIRST), EXPORTS["AKSAudit from az"]], ids=["lines", "list"])
def test_a_pipe_is_put_in_order_too(db, right_log, text):
    subprocess.run([*COMMAND, "ingest", "--db", db], input=text(), text=True, check=True)
    assert ask(db, "log", "verify") == right_log


def test_the_logs_of_two_api_servers_in_a_folder_are_merged(db, right_log):
    (folder := db.with_name("logs")).mkdir()
    for number in (0, 1):
        text = "".join(f"{entry['stageTimestamp']} {json.dumps(entry)}\n" for entry in ENTRIES[number::2])
        (folder / f"{number}.gz").write_bytes(gzip.compress(text.encode()))
    assert run("ingest", folder, "--db", db).stderr == ""
    assert ask(db, "log", "verify") == right_log


def test_the_other_logs_of_an_export_are_never_read_as_history(db):
    containers = [{"logName": "projects/p/logs/stdout", "message": json.dumps(entry)} for entry in ENTRIES]
    text = lines([*containers, *(aks(entry, "guard") for entry in ENTRIES)]) + firehose(ENTRIES, "authenticator-1")
    assert "holds only lines of other logs" in run("ingest", saved(db, text), "--db", db, code=1).stderr


def test_an_export_of_two_clusters_is_read_for_one_at_a_time(db):
    queues = [entry for entry in ENTRIES if entry["objectRef"]["resource"] == "clusterqueues"]
    path = saved(db, lines([*map(gke, ENTRIES), *(gke(entry, "lab") for entry in queues)]))
    assert "several clusters: 'lab', 'prod'" in run("ingest", path, "--db", db, code=1).stderr
    assert ask(db, "ingest", path, "--cluster", "lab")["appended"] > 0
    assert ask(db, "evictions")["total"] == 0
    ask(db, "ingest", path, "--cluster", "prod")
    assert [item["cluster"] for item in ask(db, "evictions")["items"]] == ["prod"]


def test_a_log_without_the_objects_says_what_it_lacks(db):
    bare = [{key: value for key, value in entry.items() if not key.endswith("Object")} for entry in ENTRIES]
    said = run("ingest", saved(db, firehose(bare)), "--db", db, code=1).stderr
    assert "of workloads" in said
    assert "RequestResponse" in said


def test_an_object_that_aks_left_out_is_a_gap(db):
    skipped = next(e for e in ENTRIES if (e["verb"], e["objectRef"]["resource"]) == ("patch", "workloads"))
    entries = [e | {"responseObject": "skipped-too-big-size-object"} if e is skipped else e for e in ENTRIES]
    assert "not recorded: 1 of workloads." in run("ingest", saved(db, lines(map(aks, entries))), "--db", db).stderr
    assert "unreadable-records" in [note["code"] for note in ask(db, "evictions")["notes"]]


def test_an_entry_that_was_cut_costs_only_itself(db):
    events = [cloudwatch(entry) for entry in ENTRIES]
    events[0]["message"] = events[0]["message"][:300]
    path = saved(db, json.dumps({"logEvents": events}))
    assert "export:1: an audit entry is cut short" in run("ingest", path, "--db", db, code=1).stderr
    assert ask(db, "evictions")["total"] == 1


@pytest.mark.parametrize(("code", "removals"), [(201, 1), (429, 0)])
def test_gke_shows_who_evicted_a_pod(db, code, removals):
    target = {"apiVersion": "v1", "resource": "pods", "namespace": "ml", "name": "worker-0", "subresource": "eviction"}
    eviction = ENTRIES[0] | {"verb": "create", "objectRef": target, "responseStatus": {"code": code}}
    ingest(db, saved(db, lines(map(gke, [eviction, *ENTRIES]))))
    events = [json.loads(line) for line in run("log", "export", "--db", db).stdout.splitlines()]
    assert sum("worker-0" in str(event) and "platform-admin" in str(event) for event in events) == removals


def test_a_malformed_event_is_not_taken_for_a_line_of_a_log(db):
    event = {"apiVersion": "v1", "kind": "Event", "message": "Preempted", "reason": []}
    assert ask(db, "ingest", saved(db, lines([*ENTRIES, event])), code=1)["unreadable"] == 1
