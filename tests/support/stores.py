"""The two stores of the log behind one face, so that a test can run against both."""

import json
import sqlite3
from contextlib import closing
from itertools import count

import psycopg
from queuewhy.projector.writing import open_writing

from support.commands import run
from support.postgres import sql


class Local:
    """A log in a SQLite file."""

    table, refusal = "events", sqlite3.IntegrityError

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.db = folder, folder / "log.db"

    def where(self):
        return "--db", self.db

    def run(self, *words, **how):
        return run(*words, *self.where(), **how)

    def ask(self, *words, code=0):
        return json.loads(self.run(*words, "-o", "json", code=code).stdout)

    def record(self, lines, *words):
        return json.loads(self.run("ingest", *words, "-o", "json", stdin="\n".join(lines)).stdout)["appended"]

    def writing(self):
        return open_writing(self.db)

    def rows(self, query):
        """`{}` in the query stands for what the names of the log's tables begin with."""
        with closing(sqlite3.connect(self.db)) as connection:
            return connection.execute(query.format("")).fetchall()

    def execute(self, statement):
        with closing(sqlite3.connect(self.db)) as connection, connection:
            connection.executescript(statement)

    def tamper(self, statement):
        self.execute(f"DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete; {statement.format('events')}")


class Shared(Local):
    """A log in PostgreSQL. Each command is that of a new replica, so nothing can come from a local copy."""

    table, refusal = "queuewhy_events", psycopg.IntegrityError

    def __init__(self, folder, address):
        super().__init__(folder)
        self.address, self._numbers = address, count()

    def where(self):
        return "--log", self.address, "--db", self.folder / f"{next(self._numbers)}.db"

    def writing(self):
        return open_writing(self.db, self.address)

    def rows(self, query):
        return sql(self.address, query.format("queuewhy_"))

    def execute(self, statement):
        sql(self.address, statement)

    def tamper(self, statement):
        self.execute(f"DROP TRIGGER append_only ON {self.table}; {statement.format(self.table)}")
