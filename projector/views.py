"""The documented SQL views over the read models. Their names and columns are public."""


def _rfc3339(seconds: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {seconds}, 'unixepoch')"


# It turns amounts into cores, GiB or pieces.
_UNIT = """CASE
    WHEN resource = 'cpu' THEN 1000
    WHEN resource IN ('memory', 'ephemeral-storage') OR resource LIKE 'hugepages-%' THEN 1073741824
    ELSE 1 END"""


def labels_of(workloads: str) -> str:
    """Selects the `stream`, `uid`, `key` and `value` for the workloads `w` that meet a condition.

    A label of the workload itself counts, or else one of its job, or else one of its pods or of its job's Jobs.
    """
    members = (
        f"""SELECT w.stream, w.uid, m.labels, {distance} FROM chosen w CROSS JOIN with_labels own USING (stream)
            CROSS JOIN model_cluster_objects m ON m.stream = own.objects AND {link} AND +m.namespace = w.namespace
            WHERE m.labels NOT NULL"""
        for distance, link in ((1, "m.uid = w.job_uid"), (2, "m.owner_uid = w.job_uid"), (2, "m.workload = w.name"))
    )
    return f"""
        WITH chosen AS MATERIALIZED (
            SELECT stream, uid, namespace, name, job_uid, labels FROM model_workloads w WHERE {workloads}),
        with_labels AS MATERIALIZED (
            SELECT own.stream, other.stream AS objects FROM model_streams own JOIN model_streams other USING (cluster)
            WHERE EXISTS (SELECT 1 FROM model_cluster_objects WHERE stream = other.stream AND labels NOT NULL)),
        labelled AS (
            SELECT stream, uid, labels, 0 AS distance FROM chosen WHERE labels NOT NULL
            UNION ALL {" UNION ALL ".join(members)})
        SELECT stream, uid, label.key, label.value, min(distance) FROM labelled, json_each(labels) label
        GROUP BY stream, uid, label.key"""


# Use is cut at each midnight. A disruption takes its flavor from what its workload last held.
# Where a pruning has left daily totals, those stand in for the details.
_SHOWBACK = f"""
    WITH RECURSIVE streams AS MATERIALIZED (
        SELECT *, (SELECT coalesce(max(until), 0) FROM model_totals WHERE stream = s.stream) AS totalled_until
        FROM model_streams s),
    holdings (stream, uid, queue, held, since, until) AS (
        SELECT stream, uid, queue, held, max(from_time, pruned_before, totalled_until), min(to_time, last_time)
        FROM model_spans JOIN streams USING (stream) WHERE held NOT NULL
        UNION ALL SELECT stream, uid, queue, held, (since / 86400 + 1) * 86400, until
        FROM holdings WHERE (since / 86400 + 1) * 86400 < until),
    charges (stream, uid, queue, time, flavor, resource, used, lost) AS (
        SELECT stream, uid, queue, since, json_extract(value, '$[0]'), json_extract(value, '$[1]'),
            1.0 * json_extract(value, '$[2]') * (min(until, (since / 86400 + 1) * 86400) - since), 0
        FROM holdings, json_each(held) WHERE since < until
        UNION ALL SELECT stream, uid, queue, time, json_extract(value, '$[0]'), json_extract(value, '$[1]'), 0,
            1.0 * json_extract(value, '$[2]') * lost_seconds
        FROM model_evictions, json_each(held) WHERE lost_seconds
        UNION ALL SELECT stream, uid, queue, time, (
                SELECT min(json_extract(held.value, '$[0]')) FROM json_each((
                    SELECT held FROM model_spans s
                    WHERE s.stream = d.stream AND s.uid = d.uid AND held NOT NULL AND from_time <= d.time
                    ORDER BY number DESC LIMIT 1)) held
                WHERE json_extract(held.value, '$[1]') = json_extract(loss.value, '$[0]')),
            json_extract(value, '$[0]'), 0, 1.0 * json_extract(value, '$[1]') * json_extract(value, '$[2]')
        FROM model_disruptions d, json_each(lost) loss)
    SELECT cluster, date(time, 'unixepoch') AS day, namespace, c.queue, uid, nullif(flavor, '') AS flavor, resource,
        total(used) / 3600 / {_UNIT} AS used_hours, total(lost) / 3600 / {_UNIT} AS lost_hours, scheduler
    FROM charges c JOIN model_workloads USING (stream, uid) JOIN streams USING (stream) WHERE time >= totalled_until
    GROUP BY stream, day, c.queue, uid, nullif(flavor, ''), resource
    UNION ALL SELECT cluster, date(since, 'unixepoch') AS day, namespace, queue, NULL, flavor, resource,
        total(used) / 3600 / {_UNIT}, total(lost) / 3600 / {_UNIT}, scheduler
    FROM (SELECT stream, since, namespace, json_extract(charge, '$.queue') AS queue,
            json_extract(charge, '$.flavor') AS flavor, json_extract(charge, '$.resource') AS resource,
            json_extract(charge, '$.used') AS used,
            (SELECT total(1.0 * json_extract(value, '$[0]') * json_extract(value, '$[1]'))
             FROM json_each(charge, '$.losses')) AS lost
          FROM model_totals) JOIN streams USING (stream)
    GROUP BY stream, day, namespace, queue, flavor, resource"""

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
    "showback": _SHOWBACK,
    "labels": f"SELECT cluster, uid, key, value FROM ({labels_of('1')}) JOIN model_streams USING (stream)",
}
