"""The small, versioned JSON files in which a home keeps its identity and the cards it trusts."""

import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from filelock import FileLock

from colonnade.errors import InputError
from colonnade.party.home import Home
from colonnade.party.outputs import replace_private, writing

_LOCK_SECONDS = 30


class Versioned(msgspec.Struct):
    format: int


Stored = TypeVar("Stored", bound=Versioned)
Value = TypeVar("Value")


def check_format(found: Versioned, known: int, source: str | Path) -> None:
    if found.format > known:
        raise InputError(
            f"{source} has format {found.format}, from a newer release of Colonnade; this one "
            f"reads up to {known}. Upgrade Colonnade."
        )


def read(path: Path, kind: type[Stored], known: int) -> Stored | None:
    """None if there is no such file."""
    try:
        content = path.read_bytes()
        check_format(msgspec.json.decode(content, type=Versioned), known, path)
        return msgspec.json.decode(content, type=kind)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeError):
        raise damaged(path) from None


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Restore it from a backup.")


def write(path: Path, stored: Versioned) -> None:
    replace_private(path, msgspec.json.format(msgspec.json.encode(stored)) + b"\n")


@contextmanager
def changing(home: Home) -> Iterator[None]:
    """Make the home, for its owner alone, and keep other commands from changing it meanwhile."""
    try:
        home.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if home.folder.stat().st_mode & stat.S_ISVTX:
            raise InputError(f"{home.folder} is shared by all users. Give --home a private folder.")
        home.folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"Cannot use {home.folder} as a home: {error.strerror}.") from None
    lock = home.folder / ".identity.lock"
    with ExitStack() as held:
        with writing(lock):
            held.enter_context(FileLock(lock, timeout=_LOCK_SECONDS, mode=0o600))
        yield


class Watched(Generic[Value]):
    """The result of `load()`, which runs again only once `path` has changed. Any thread may ask."""

    def __init__(self, path: Path, load: Callable[[], Value]) -> None:
        self._path = path
        self._load = load
        self._cached: tuple[object, Value] | None = None

    def get(self) -> Value:
        stamp: object
        try:
            # Before loading, so that a change in between is seen next time.
            found = self._path.stat()
            stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        except OSError as error:
            stamp = error.errno
        cached = self._cached
        if cached is None or cached[0] != stamp:
            cached = self._cached = stamp, self._load()
        return cached[1]
