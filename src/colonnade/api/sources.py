"""Where a party's table is: in a file, in memory, or served by its own organisation."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from colonnade.errors import InputError

Source = Any  # A path, a grpcs:// address, or a pandas, Polars or Arrow table.
DEFAULT_PORT = 7443


@dataclass(frozen=True)
class Served:
    address: str  # host:port
    table: str


def is_served(source: Source) -> bool:
    return isinstance(source, str) and "://" in source


def is_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and not is_served(source)


def parse_served(source: str) -> Served:
    try:
        url = urlsplit(source.strip())
        host, table = url.hostname or "", unquote(url.path.strip("/"))
        port = DEFAULT_PORT if url.port is None else url.port
        plain = not (url.query or url.fragment or "@" in url.netloc)
        if url.scheme == "grpcs" and host and port and 0 < len(table) <= 200 and plain:
            return Served(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", table)
    except ValueError:
        pass
    # The source is not repeated: a database's address may hold a password.
    raise InputError(
        "A source is a file, or a partner's table such as grpcs://telco.example:7443/customers."
    )
