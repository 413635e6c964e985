"""A PostgreSQL of the tests' own, on loopback, and a relay that can drop its connections."""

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

from support.processes import free_port


class Postgres:
    def __init__(self, programs):
        self._programs, self._port, self._numbers = programs, free_port(), count()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __enter__(self):
        self._folder = tempfile.mkdtemp(dir="/tmp")  # Its user must be able to reach it.
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def new_database(self):
        name, server = f"log_{next(self._numbers)}", f"postgresql://test@127.0.0.1:{self._port}"
        sql(f"{server}/postgres", f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *words):
        command = [self._programs / program, "-D", self._folder, *words]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)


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
