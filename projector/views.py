"""The documented SQL views over the read models. Their names and columns are public."""


def _rfc3339(seconds: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {seconds}, 'unixepoch')"


# It turns amounts into cores, GiB or pieces.
_UNIT = """CASE
    WHEN resource = 'cpu' THEN 1000
    WHEN resource IN ('memory', 'ephemeral-storage') OR resource LIKE 'hugepages-%' THEN 1073741824
    ELSE 1 END"""

VIEWS = {
    "workloads": f"""
        SELECT cluster, namespace, name, uid, job_kind, job, local_queue, queue, priority, phase AS state,
            {_rfc3339("created")} AS created, unseen_evictions, scheduler
        FROM model_workloads JOIN model_streams USING (stream)""",
    "runs": f"""
        SELECT cluster, namespace, uid, run, queue, {_rfc3339("min(from_time)")} AS reserved,
            {_rfc3339("min(iif(phase = 'running', from_time, NULL))")} AS admitted,
            {_rfc3339("max(to_time)")} AS ended
        FROM model_spans JOIN model_streams USING (stream) WHERE queue IS NOT NULL GROUP BY stream, uid, run""",
    "evictions": f"""
        SELECT cluster, e.id, {_rfc3339("e.time")} AS time, w.namespace, w.name AS workload, e.uid, w.job,
            e.queue, v.cohort, e.reason, e.cause AS underlying_cause, e.preemption_reason, e.outcome,
            e.preemptor_uid, v.preemptor_queue, v.verdict, v.derived_reason,
            e.ran_seconds, e.lost_seconds, e.reconstructed, scheduler, e.pod_name AS pod
        FROM model_evictions e JOIN model_workloads w USING (stream, uid)
            JOIN model_verdicts v USING (stream, id) JOIN model_streams USING (stream)""",
    "lost_hours": f"""
        SELECT cluster, eviction_id, flavor, resource, amount * lost_seconds / 3600.0 / {_UNIT} AS hours
        FROM (SELECT cluster, e.id AS eviction_id, lost_seconds, json_extract(value, '$[0]') AS flavor,
                json_extract(value, '$[1]') AS resource, json_extract(value, '$[2]') AS amount
              FROM model_evictions e JOIN model_streams USING (stream), json_each(held))""",
    "disruptions": f"""
        SELECT cluster, incident, {_rfc3339("d.time")} AS time, w.namespace, w.name AS workload, uid, w.job, d.queue,
            cause, aftermath, pod_name AS pod, node, ran_seconds, scheduler
        FROM model_disruptions d JOIN model_workloads w USING (stream, uid) JOIN model_streams USING (stream)""",
    "disruption_hours": f"""
        SELECT cluster, incident, namespace, queue, cause, resource, sum(amount * seconds) / 3600.0 / {_UNIT} AS hours
        FROM (SELECT cluster, incident, namespace, d.queue, cause, json_extract(value, '$[0]') AS resource,
                json_extract(value, '$[1]') AS amount, json_extract(value, '$[2]') AS seconds
              FROM model_disruptions d JOIN model_workloads USING (stream, uid) JOIN model_streams USING (stream),
                json_each(lost))
        GROUP BY cluster, incident, namespace, queue, cause, resource""",
}
