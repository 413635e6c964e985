"""Two recorders and a replica on one shared log, and the faults that can strike them."""

import resource
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from support.commands import run
from support.postgres import sql
from support.processes import WEB, eventually, stop
from support.service import Service

from .driver import PATH
from .ledger import Stored

PATIENCE_SECONDS = 120
# Pruned events are kept for the check. The table fails over together with the log.
KEEP_PRUNED = """
    CREATE TABLE pruned AS SELECT *, now() AS pruned_at FROM queuewhy_events WITH NO DATA;
    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO pruned SELECT OLD.*, clock_timestamp(); RETURN NULL; END';
    CREATE TRIGGER keep AFTER DELETE ON queuewhy_events FOR EACH ROW EXECUTE FUNCTION keep()"""
HELD_UP = "SELECT 1 FROM pg_locks WHERE relation = 'pruned'::regclass AND NOT granted"
COLUMNS = "uid, resource_version, ordinal, time, reconstructed = 1, type, data"
LEADER = (
    "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted"
)


class Fleet:
    def __init__(self, folder, server, pair, driver, chance, retention):
        self._server, self._pair, self._driver, self._chance = server, pair, driver, chance
        self._has_watch_cache = True

        def service(name, *flags):
            return Service(
                folder / f"{name}.db", "--log", f"{pair.address}&application_name={name}", "--no-auth", *flags
            )

        flags = "--kubeconfig", server.deploy(), "--scheduler-version", "v0.19.2", "--retain", f"{retention}s"
        self.recorders = {name: service(name, *flags) for name in ("first", "second")}
        self.replica = service("replica", "--no-watch")
        self.services = [*self.recorders.values(), self.replica]

    def kill_leader(self):
        self._restart(self._leader())

    def kill_follower(self):
        self._restart(self._chance.choice([self._standby(), self.replica]))

    def lose_local_copy(self):
        service = self._chance.choice(self.services)
        stop(service.process)
        _start_afresh(service)

    def restart_api_server(self, has_watch_cache=True):
        with self._driver.turn:
            self._server.kill()
            self._server.start(f"--watch-cache={has_watch_cache}")
            eventually(lambda: self._server.request("GET", PATH).status == 200)
        self._has_watch_cache = has_watch_cache

    def expire_watch(self):
        """Nobody watches while etcd forgets its history. A watch cache would remember it for minutes."""
        if self._has_watch_cache:
            self.restart_api_server(has_watch_cache=False)
            self.recover()
        leader, standby = self._leader(), self._standby()
        with _frozen(standby):
            stop(leader.process)
            self._let_write()
            revision = self._driver.writes[-1].versions[-1]
            compacted = WEB.request("POST", f"{self._server.etcd}/v3/kv/compaction", json={"revision": revision})
            assert compacted.status == 200, compacted.data
        leader.start()

    def fail_over(self):
        """The promoted replica lacks events that the leader, the standby and the replica have."""
        self._pair.fall_behind()
        self._let_write()
        self.recover()
        self._pair.fail_over()

    def fail_over_and_lose_the_tail(self):
        """No copy is left to put it back."""
        self._pair.fall_behind()
        self._let_write()
        self.recover()
        for recorder in self.recorders.values():
            stop(recorder.process)
        self._pair.fail_over()
        _start_afresh(*self.recorders.values())

    def crash_postgresql(self):
        self._pair.primary.crash()
        self._let_write()
        self._pair.primary.start()

    def fill_disk(self):
        """The leader can write nothing past the first page of any file, until the standby has taken over."""
        leader = self._leader()
        limit = max(4096, len(leader.log.encode()) + 4096)  # It still has to say what is wrong.
        resource.prlimit(leader.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        eventually(lambda: self._leader() is not leader, PATIENCE_SECONDS)
        self.recover()
        resource.prlimit(leader.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def kill_leader_while_it_prunes(self):
        """Its pruning is held up at the first deletion, since the table that keeps pruned events is locked."""
        with psycopg.connect(self._pair.address) as holder:
            holder.execute("LOCK TABLE pruned")
            eventually(lambda: sql(self._pair.address, HELD_UP), PATIENCE_SECONDS)
            self.kill_leader()

    def fail_over_after_a_pruning(self):
        """The promoted replica still has events that the copies have pruned."""
        self._pair.fall_behind()
        count = "SELECT count(*) FROM pruned"
        before = sql(self._pair.address, count)
        eventually(lambda: sql(self._pair.address, count) > before, PATIENCE_SECONDS)
        self._pair.fail_over()

    def backfill(self):
        """A command records a second of the watch too, into the leader's copy or into a new one."""
        since = self._server.call("GET", f"{PATH}?limit=1")["metadata"]["resourceVersion"]
        watch = self._server.request("GET", f"{PATH}?watch=1&resourceVersion={since}&timeoutSeconds=1").data
        with TemporaryDirectory() as folder:
            db = self._chance.choice([self._leader().db, Path(folder) / "copy.db"])
            run("ingest", "--db", db, "--log", self._pair.address, stdin=watch)

    def recover(self):
        """Waits until a write that has yet to be made has reached the replica."""
        version = self._driver.writes[-1].versions[-1]
        eventually(lambda: self._reached(self.replica) > version, PATIENCE_SECONDS)

    def catch_up(self):
        version = self._driver.writes[-1].versions.start
        for service in self.services:
            eventually(lambda service=service: self._reached(service) >= version, PATIENCE_SECONDS)
            service.ready()

    def keep_pruned(self):
        sql(self._pair.address, KEEP_PRUNED)

    def stored(self):
        query = f"""
            SELECT {COLUMNS}, NULL FROM queuewhy_events
            UNION ALL SELECT {COLUMNS}, extract(epoch FROM pruned_at)::float FROM pruned"""
        return list(map(Stored._make, sql(self._pair.address, query)))

    def _leader(self):
        def holder():
            names = (name for (name,) in sql(self._pair.address, LEADER))
            return next((self.recorders[name] for name in names if name in self.recorders), None)

        return eventually(holder, PATIENCE_SECONDS)

    def _standby(self):
        leader = self._leader()
        return next(recorder for recorder in self.recorders.values() if recorder is not leader)

    def _restart(self, service):
        stop(service.process)
        service.start()

    def _let_write(self):
        goal = len(self._driver.writes) + self._chance.randint(3, 12)
        eventually(lambda: len(self._driver.writes) >= goal)

    def _reached(self, service):
        """The position of the Workloads' watch in a local copy."""
        assert all(other.process.poll() is None for other in self.services), "a service has ended by itself"
        query = "SELECT coalesce(max(resource_version), 0) FROM watch_positions WHERE kind LIKE 'workloads.%'"
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{service.db}?mode=ro", uri=True)) as copy:
            return copy.execute(query).fetchone()[0]
        return 0


def _start_afresh(*services):
    """With no local copy, a service starts only while PostgreSQL is up, so the next fault has to wait."""
    for service in services:
        for file in service.db.parent.glob(f"{service.db.name}*"):
            file.unlink()
        service.start()
    for service in services:
        eventually(lambda service=service: service.get("/healthz").status == 200, PATIENCE_SECONDS)


@contextmanager
def _frozen(service):
    service.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)
