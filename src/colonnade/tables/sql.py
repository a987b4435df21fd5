"""A table that is the result of an SQL query, read through SQLAlchemy."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from colonnade.errors import InputError
from colonnade.tables.table import Table, fold, listing, refusal

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_BATCH_ROWS = 20_000
_CONNECT_SECONDS = "10"
_HAS_PASSWORD = re.compile(r"://[^/:]*:.*@|(password|passwd|pwd)(=|%3d)", re.IGNORECASE | re.DOTALL)
_NATIVE = (bool, int, float, str, date, datetime, timedelta)
_INSTALL = 'Install it with `pip install "colonnade[sql]"`.'


@dataclass(frozen=True)
class Query:
    """Errors never quote the URL: a mistyped one may hold a password where none is expected."""

    url: str
    text: str
    password_env: str | None = None  # The variable that holds the password.

    def __post_init__(self) -> None:
        if not re.match(r"[\w+]+://", self.url):
            raise InputError("a database's URL has the form postgresql://user@host/database.")
        if _HAS_PASSWORD.search(self.url):
            raise InputError(
                "the database's URL holds a password, which must not be written to the policy. "
                "Put it in an environment variable, and name that with --password-env."
            )
        if self.password_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.password_env):
            raise InputError(
                "`password_env` is the name of an environment variable in capitals, such as "
                "WAREHOUSE_PASSWORD, and not the password itself."
            )


def read_query(query: Query, *, party: str, exact: Collection[str] = ()) -> Table:
    """Run the query. Decimal numbers become floats, except in the `exact` columns, such as ids."""
    origin = "SQL query"
    try:
        frame = _run(query, set(map(fold, exact)))
    except InputError as error:
        password = os.environ.get(query.password_env or "")
        cause = str(error).replace(password, "***") if password else str(error)
        raise refusal(party, origin, cause) from None
    return Table(party, origin, frame)


def _run(query: Query, exact: set[str]) -> pl.DataFrame:
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(f"reading a database needs SQLAlchemy. {_INSTALL}") from None
    try:
        engine = sqlalchemy.create_engine(_address(query), poolclass=sqlalchemy.NullPool)
    except InputError:  # It is a ValueError too.
        raise
    except sqlalchemy.exc.NoSuchModuleError:
        raise InputError("SQLAlchemy knows no database of the kind that the URL names.") from None
    except ImportError as error:
        advice = _INSTALL if error.name == "psycopg" else "Install it."
        raise InputError(f"this database needs the driver {error.name}. {advice}") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("the URL is not of the form postgresql://user@host:port/name.") from None
    try:
        with engine.connect() as connection:  # Never committed.
            return _fetch(connection, query.text, exact)
    except (sqlalchemy.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        reason = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise InputError(f"it failed: {reason}") from None


def _address(query: Query) -> "URL":
    from sqlalchemy import make_url

    url = make_url(query.url)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername == "postgresql+psycopg" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "")
        if not (path.is_absolute() and path.is_file()):  # SQLite would make an empty one.
            raise InputError("the URL must give a file's full path, as in sqlite:////data/crm.db.")
    if query.password_env:
        if (password := os.environ.get(query.password_env)) is None:
            raise InputError("the environment variable that `password_env` names is not set.")
        url = url.set(password=password)
    return url


def _fetch(connection: "Connection", text: str, exact: set[str]) -> pl.DataFrame:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    # A server-side cursor bounds the memory, and takes one statement only: no COMMIT can end the
    # read-only transaction.
    connection.execution_options(postgresql_readonly=True, stream_results=True, no_parameters=True)
    result = connection.exec_driver_sql(text)
    names = list(result.keys())
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"more than one column is named {listing(repeated)}. Rename them with AS.")
    batches = [
        pl.DataFrame(
            _column(cells, fold(name) in exact).alias(name)
            for name, cells in zip(names, zip(*rows, strict=True), strict=True)
        )
        for rows in result.partitions(_BATCH_ROWS)
    ]
    if not batches:
        raise InputError("it gives no rows.")
    return pl.concat(batches, how="vertical_relaxed", rechunk=True)


def _column(cells: Sequence[Any], exact: bool) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {datetime}:  # Offsets change with the seasons, and a column has one zone.
        cells = [cell.astimezone(UTC) if cell and cell.tzinfo else cell for cell in cells]
    if len(kinds) <= 1 and kinds.issubset(_NATIVE):
        return pl.Series(cells)
    if kinds <= {int, float, Decimal} and not exact:
        return pl.Series([None if cell is None else float(cell) for cell in cells])
    return pl.Series([None if cell is None else _spell(cell) for cell in cells], dtype=pl.String)


def _spell(cell: object) -> str:
    if isinstance(cell, Decimal):
        return re.sub(r"\.0+$", "", format(cell, "f"))
    return bytes(cell).hex() if isinstance(cell, bytes | memoryview) else str(cell)
