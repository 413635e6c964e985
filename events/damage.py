"""Finds damage in a SQLite file, and remembers what was found for as long as only queuewhy changes the file.

SQLite keeps no checksums, and a query that meets a damaged page may simply lack some rows. Only a search of the whole
file tells, which is too slow for each question. So the result is noted beside the file, with the file's size and times.
The writer renews the note whenever it changes the file. After any other change the note no longer fits.
"""

import os
import sqlite3
import time
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock

from .disk import Unusable

_INTACT = "ok"  # SQLite's own word
_CHANGING = "changing"  # in place of the size and times, while the writer changes a file that was intact
_LONGEST_CHANGE_SECONDS = 120  # After this long, that writer is taken to have been killed.
_NOTE_BYTES = 512  # A note is overwritten in place, which works on a full disk too.
_ZEROS = 8  # So many in a row are no text.
_ADVICE = "Restore a backup, or try to save its events with `queuewhy log export`, and load those into a new database."
_one_search = Lock()  # The service's requests wait for one search, and do not each make their own.


def connect_for_reading(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    # A reader makes files beside the database. Where it may not, and no writer has left any, the file cannot change.
    is_immutable = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    mode = "immutable=1" if is_immutable else "mode=ro"
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)
    connection.execute("PRAGMA cell_size_check = ON")
    return connection


class CheckedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._note = Path(f"{path.resolve()}.checked")

    def require_intact(self) -> None:
        """Refuses a damaged file. It is searched only if something else has changed it since the last search."""
        if (finding := self._noted()) is None:
            with _one_search:
                finding = self._noted() or self._search()
        _refuse_unless_intact(self._path, finding)

    def search(self) -> None:
        """Refuses a damaged file, whatever was noted. A disk can damage a file without changing its times."""
        _refuse_unless_intact(self._path, self._search())

    @contextmanager
    def changing(self) -> Generator[None]:
        """For the writer, around whatever writes to the file itself. Most commits write only to its WAL."""
        was_intact = self._noted() == _INTACT
        if was_intact:
            self._write(_CHANGING, _INTACT)
        try:
            yield
        finally:
            if was_intact:
                with suppress(FileNotFoundError):
                    self._write(self._state(), _INTACT)

    def _search(self) -> str:
        searched = self._state()
        finding = _finding(self._path)
        if finding != _INTACT or self._state() == searched:
            self._write(self._state(), finding)
        return finding

    def _state(self) -> str:
        status = self._path.stat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _noted(self) -> str | None:
        """What was found, if that still holds."""
        try:
            before = self._state()
            state, _, finding = self._note.read_text("ascii", "replace").partition("\n")
            is_being_changed = state == _CHANGING and time.time() - self._note.stat().st_mtime < _LONGEST_CHANGE_SECONDS
            # The writer may have changed both just before the note was read, or just after.
            fits = is_being_changed or state in (before, self._state())
            return finding.strip() if fits and finding else None
        except OSError:
            return None

    def _write(self, state: str, finding: str) -> None:
        """Where no note can be kept, the file is searched each time."""
        with suppress(OSError), open(os.open(self._note, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as note:
            note.write(f"{state}\n{finding}".encode("ascii", "replace").ljust(_NOTE_BYTES)[:_NOTE_BYTES])


def check_tables(path: Path, tables: Sequence[str] = ()) -> None:
    """Refuses damage in these tables and their indexes, or with none in the whole file. Nothing is noted."""
    _refuse_unless_intact(path, _finding(path, tables), "Restore a backup." if tables else _ADVICE)


def _finding(path: Path, tables: Sequence[str] = ()) -> str:
    """The first damage, or `_INTACT`."""
    try:
        with closing(connect_for_reading(path)) as connection:
            connection.execute("PRAGMA cache_size = -32768")  # KiB
            for scope in tables or ["1"]:  # That is a table's name, or the number of faults to report.
                (finding,) = connection.execute(f"PRAGMA integrity_check({scope})").fetchone()
                if finding != _INTACT:
                    return finding.removeprefix("*** in database main ***\n").splitlines()[0]
            names = tables or [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE rootpage")]
            zeroed = next((name for name in names if _has_zeros(connection, name)), None)
            return f"zeros in a row of {zeroed}" if zeroed and not _were_zeros_recorded(connection) else _INTACT
    except sqlite3.OperationalError:
        raise  # A full disk or a lock says nothing about the file.
    except sqlite3.DatabaseError as error:
        return str(error)
    except UnicodeDecodeError:  # SQLite's message quoted the damaged bytes.
        return "its schema cannot be read"


def _has_zeros(connection: sqlite3.Connection, table: str) -> bool:
    """SQLite does not look inside a value, and a long one can fill a page."""
    query = "SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT' AND name NOT LIKE '%uid'"
    tests = [
        f"instr(CAST({_quoted(name)} AS BLOB), zeroblob({_ZEROS}))" for (name,) in connection.execute(query, [table])
    ]
    return bool(tests and connection.execute(f"SELECT 1 FROM {_quoted(table)} WHERE {' OR '.join(tests)}").fetchone())


def _were_zeros_recorded(connection: sqlite3.Connection) -> bool:
    """A tenant can put any character in a message, and must not be able to make the file count as damaged."""
    return connection.execute("SELECT 1 FROM events WHERE instr(data, ?)", [r"\u0000" * _ZEROS]).fetchone() is not None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _refuse_unless_intact(path: Path, finding: str, advice: str = _ADVICE) -> None:
    if finding != _INTACT:
        raise Unusable(f"{path} is damaged ({finding}). It was left as it is. {advice}")
