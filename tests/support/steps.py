"""Counts the steps of SQLite's machine. Unlike a time, that is the same on a busy computer."""

import sqlite3
from itertools import count
from unittest.mock import patch

_AT_ONCE = 20


def steps_of(work):
    """On all the connections that `work` opens."""
    connect, calls = sqlite3.connect, count()

    def counting(*values, **settings):
        connection = connect(*values, **settings)
        connection.set_progress_handler(lambda: next(calls) < 0, _AT_ONCE)
        return connection

    with patch("sqlite3.connect", counting):
        work()
    return next(calls) * _AT_ONCE
