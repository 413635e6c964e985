"""The tables of the read models, and the documented views over them."""

from sqlite_utils import Database

# Raise this whenever the same log would give other rows. The read models are then rebuilt.
MODEL_VERSION = 1

_TABLES = {
    "progress": "model_version INTEGER PRIMARY KEY, position INTEGER",
    "streams": """
        stream INTEGER PRIMARY KEY, cluster TEXT, scheduler TEXT, first_time INTEGER, last_time INTEGER,
        pruned_before INTEGER DEFAULT 0, UNIQUE (cluster, scheduler)""",
    "workloads": """
        stream INTEGER, uid TEXT, namespace TEXT, name TEXT, created INTEGER,
        job_kind TEXT, job TEXT, job_uid TEXT, local_queue TEXT, queue TEXT, priority INTEGER,
        phase TEXT, since INTEGER, unseen_evictions INTEGER, reconstructed INTEGER,
        PRIMARY KEY (stream, uid)""",
    "spans": """
        stream INTEGER, uid TEXT, number INTEGER,
        from_version INTEGER, to_version INTEGER, from_time INTEGER, to_time INTEGER,
        phase TEXT, namespace TEXT, local_queue TEXT, created INTEGER, priority INTEGER, boost INTEGER,
        run INTEGER, queue TEXT, reserved_at INTEGER, held TEXT, asked TEXT,
        version_level INTEGER, time_level INTEGER,
        PRIMARY KEY (stream, uid, number)""",
    "evictions": """
        stream INTEGER, id TEXT, uid TEXT, version INTEGER, time INTEGER,
        reason TEXT, cause TEXT, message TEXT, outcome TEXT, reconstructed INTEGER, time_is_bound INTEGER,
        queue TEXT, priority INTEGER, held TEXT, ran_seconds INTEGER, lost_seconds INTEGER,
        was_admitted INTEGER, released_at INTEGER, reserved_again_at INTEGER, reserved_again_version INTEGER,
        preemption_reason TEXT, wording TEXT, preemptor_uid TEXT,
        said_queue TEXT, said_namespace TEXT, said_name TEXT, said_priority INTEGER,
        pod_uid TEXT, pod_name TEXT, node TEXT,
        PRIMARY KEY (stream, uid, id)""",
    "verdicts": """
        stream INTEGER, id TEXT, cohort TEXT, preemptor_queue TEXT, preemptor_priority INTEGER,
        verdict TEXT, derived_reason TEXT, obstacle TEXT, candidates TEXT,
        PRIMARY KEY (stream, id)""",
    "announcements": "stream INTEGER, victim_uid TEXT, uid TEXT, PRIMARY KEY (stream, victim_uid, uid)",
    "unlisted": "stream INTEGER, uid TEXT, version INTEGER, PRIMARY KEY (stream, uid, version)",
    "settings": """
        stream INTEGER, uid TEXT, version INTEGER, ordinal INTEGER, time INTEGER, backdated INTEGER,
        type TEXT, type_version INTEGER, data TEXT,
        PRIMARY KEY (stream, uid, version, ordinal)""",
    # Of a scheduler that handles single pods.
    "members": "stream INTEGER, key TEXT, uid TEXT, PRIMARY KEY (stream, key, uid)",
    "pods": """
        stream INTEGER, uid TEXT, group_uid TEXT, name TEXT, spec TEXT, said TEXT,
        waited_from INTEGER, waited_until INTEGER, node TEXT, is_leaving INTEGER,
        PRIMARY KEY (stream, uid)""",
    "nominations": """
        stream INTEGER, uid TEXT, version INTEGER, time INTEGER, node TEXT,
        PRIMARY KEY (stream, uid, version)""",
    "gaps": """
        stream INTEGER, uid TEXT, kind TEXT,
        from_version INTEGER, to_version INTEGER, from_time INTEGER, to_time INTEGER,
        PRIMARY KEY (stream, uid)""",
}
_INDEXES = {
    "workloads_by_job": "workloads (stream, namespace, job)",
    "workloads_by_name": "workloads (stream, namespace, name)",
    "workloads_incomplete": "workloads (stream) WHERE unseen_evictions OR reconstructed",
    "spans_by_version": "spans (stream, version_level, from_version, to_version)",
    "spans_by_time": "spans (stream, time_level, from_time, to_time)",
    "pods_by_group": "pods (stream, group_uid)",
    "pods_by_name": "pods (stream, name)",
    "pods_on_nodes": "pods (stream) WHERE node NOT NULL",
    "nominations_by_node": "nominations (stream, node, time)",
    "evictions_by_id": "evictions (stream, id)",
    "verdicts_in_doubt": "verdicts (stream, obstacle)",
    "evictions_by_version": "evictions (stream, version)",
    "evictions_by_time": "evictions (stream, time, version)",
    "evictions_by_preemptor": "evictions (stream, preemptor_uid, version)",
}


def _rfc3339(seconds: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {seconds}, 'unixepoch')"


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
    "lost_hours": """
        SELECT cluster, eviction_id, flavor, resource, amount * lost_seconds / 3600.0 / CASE
            WHEN resource = 'cpu' THEN 1000
            WHEN resource IN ('memory', 'ephemeral-storage') OR resource LIKE 'hugepages-%' THEN 1073741824
            ELSE 1 END AS hours
        FROM (SELECT cluster, e.id AS eviction_id, lost_seconds, json_extract(value, '$[0]') AS flavor,
                json_extract(value, '$[1]') AS resource, json_extract(value, '$[2]') AS amount
              FROM model_evictions e JOIN model_streams USING (stream), json_each(held))""",
}


def projected_position(db: Database) -> int | None:
    """None if the read models are missing or were made by another release."""
    if not db["model_progress"].exists():
        return None
    row = db.conn.execute("SELECT position FROM model_progress WHERE model_version = ?", [MODEL_VERSION]).fetchone()
    return row[0] if row else None


def create_afresh(db: Database) -> None:
    for name, query in VIEWS.items():
        db.conn.execute(f"DROP VIEW IF EXISTS {name}")
        db.conn.execute(f"CREATE VIEW {name} AS {query}")
    for name, columns in _TABLES.items():
        db.conn.execute(f"DROP TABLE IF EXISTS model_{name}")
        db.conn.execute(f"CREATE TABLE model_{name} ({columns}) STRICT")
    for name, target in _INDEXES.items():
        db.conn.execute(f"CREATE INDEX model_{name} ON model_{target}")
    db.conn.execute("INSERT INTO model_progress VALUES (?, 0)", [MODEL_VERSION])
