"""The rounds that one party has saved of an unfinished training run.

Only model shares are saved: no key, transfer or stream counter, so a resumed run draws fresh ones.
"""

import hashlib
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from colonnade.errors import ColonnadeError, InputError
from colonnade.party.outputs import writing

VERSION = 1
FILE = "rounds.sqlite"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS rounds (
    number INTEGER PRIMARY KEY, attempt TEXT NOT NULL, body BLOB NOT NULL, seal BLOB NOT NULL
);
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Round:
    attempt: str  # Shares from different attempts do not add up.
    body: bytes


class Checkpoints:
    """`inputs` is a digest of all that the rounds depend on."""

    def __init__(self, folder: Path, inputs: bytes) -> None:
        self._path, self._inputs = folder / FILE, inputs
        self._database: sqlite3.Connection | None = None

    def load(self) -> list[Round] | None:
        """The saved rounds up to the first that is damaged; None if they are for other inputs."""
        rounds: list[Round] = []
        if self._path.exists():
            try:
                query = "SELECT attempt, body, seal FROM rounds ORDER BY number"
                for attempt, body, seal in self._open().execute(query).fetchall():
                    if seal != self._seal(len(rounds), each := Round(attempt, body)):
                        return rounds or None
                    rounds.append(each)
            except sqlite3.DatabaseError:  # Rounds can be grown again.
                self.close()
                shutil.rmtree(self._path.parent, ignore_errors=True)
        return rounds

    def save(self, number: int, latest: Round) -> None:
        """Keep a round, counted from 0, in place of it and all later ones."""
        with self._writing(), (database := self._open()):
            database.execute("DELETE FROM rounds WHERE number >= ?", (number,))
            row = (number, latest.attempt, latest.body, self._seal(number, latest))
            database.execute("INSERT INTO rounds VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    def _seal(self, number: int, each: Round) -> bytes:
        head = self._inputs + f"{number} {each.attempt} ".encode()
        return hashlib.sha256(head + each.body).digest()

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            for folder in reversed(self._path.parents[:3]):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._database = database = sqlite3.connect(self._path, timeout=30)
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise InputError(f"{self._path} is in format {found}, from a newer Colonnade.")
            # A power cut may lose the last rounds, but cannot damage the rest.
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            database.executescript(_SCHEMA)
        return self._database

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with writing(self._path):
                yield
        except sqlite3.Error as error:
            raise ColonnadeError(f"Cannot write {self._path}: {error}.") from error


def count_rounds(folder: Path) -> int:
    if not (folder / FILE).exists():
        return 0
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / FILE)) as database:
        return int(database.execute("SELECT count(*) FROM rounds").fetchone()[0])
    return 0


def runs_in(unfinished: Path) -> list[Path]:
    return sorted(run for run in unfinished.glob("*/") if re.fullmatch("[0-9a-f]{32}", run.name))
