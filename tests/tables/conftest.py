from collections.abc import Callable
from pathlib import Path

import pytest

from colonnade.tables.reading import read_table
from colonnade.tables.table import Table


@pytest.fixture
def saved(tmp_path: Path) -> Callable[[str], Table]:
    """Read this text from a file called bank.csv."""

    def read(text: str) -> Table:
        path = tmp_path / "bank.csv"
        path.write_bytes(text.encode())
        return read_table(path, party="bank")

    return read
