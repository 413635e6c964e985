"""A PostgreSQL of the tests' own, on loopback, a pair that can fail over, and a relay that drops connections."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from threading import Thread
from urllib.parse import urlsplit

import psycopg

from support.processes import eventually, free_port


def programs_on_path():
    """Debian keeps PostgreSQL's programs off the PATH."""
    return os.pathsep.join([os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1:]])


class Postgres:
    def __init__(self, programs, port=None, primary=None):
        """With a `primary`, it is an asynchronous replica of that."""
        self._programs, self.port, self._primary, self._numbers = programs, port or free_port(), primary, count()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.url = f"postgresql://test@127.0.0.1:{self.port}"

    def __enter__(self):
        self._folder = tempfile.mkdtemp(dir="/tmp")  # Its user must be able to reach it.
        if self._user:
            shutil.chown(self._folder, self._user)
        if self._primary:
            source = f"--dbname={self._primary.url}/postgres"
            self._run("pg_basebackup", source, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            flags = "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C", "--wal-segsize=1", "--no-sync"
            self._run("initdb", *flags)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c wal_keep_size=64MB"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)
        self._is_running = True

    def crash(self):
        if self._is_running:
            self._run("pg_ctl", "stop", "--mode=immediate")
        self._is_running = False

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def new_database(self):
        name = f"log_{next(self._numbers)}"
        sql(f"{self.url}/postgres", f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def _run(self, program, *words):
        command = [self._programs / program, "-D", self._folder, *words]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)


class Pair:
    """A primary and its asynchronous replica. `address` leads to whichever is the primary."""

    def __init__(self, programs):
        self._programs, self._ports, self.replica = programs, {free_port(), free_port()}, None
        hosts = ",".join(f"127.0.0.1:{port}" for port in self._ports)
        self.address = f"postgresql://test@{hosts}/postgres?target_session_attrs=read-write"

    def __enter__(self):
        self.primary = Postgres(self._programs, min(self._ports)).__enter__()
        return self

    def __exit__(self, *_):
        for server in filter(None, (self.primary, self.replica)):
            server.__exit__()

    def fall_behind(self):
        """Starts a replica, lets it stream all that is committed so far, and then cuts it off from the primary."""
        (port,) = self._ports - {self.primary.port}
        self.replica = Postgres(self._programs, port, self.primary).__enter__()
        replica = f"{self.replica.url}/postgres"
        ((committed,),) = sql(self.address, "SELECT pg_current_wal_flush_lsn()")
        eventually(lambda: sql(replica, f"SELECT 1 WHERE pg_last_wal_replay_lsn() >= '{committed}'"))
        sql(replica, "ALTER SYSTEM SET primary_conninfo = ''")
        sql(replica, "SELECT pg_reload_conf()")
        eventually(lambda: not sql(replica, "SELECT 1 FROM pg_stat_wal_receiver"))

    def fail_over(self):
        self.primary.__exit__()
        self.primary, self.replica = self.replica, None
        self.primary.promote()


def sql(address, statement):
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Relay:
    """Drops the connection once, at the first commit after a COPY: before the server gets it, or just after."""

    def __init__(self, address, delivers_commit):
        self._port, self._delivers_commit, self.drops = urlsplit(address).port, delivers_commit, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = address.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                for ends in ((client, server), (server, client)):
                    Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        has_copied = False
        with suppress(OSError), source:
            while data := source.recv(65536):
                has_copied |= b"COPY queuewhy_events" in data
                if has_copied and b"COMMIT" in data and not self.drops:
                    self.drops += 1
                    source.shutdown(socket.SHUT_RDWR)
                    target.sendall(data if self._delivers_commit else b"")
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
