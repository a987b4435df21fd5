"""The folder in which a party keeps its identity, policy, ledger and parts of models."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

VARIABLE = "COLONNADE_HOME"


@dataclass(frozen=True)
class Home:
    folder: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> Self:
        return cls(Path(given or os.environ.get(VARIABLE) or "~/.colonnade").expanduser().resolve())

    @property
    def policy(self) -> Path:
        return self.folder / "policy.toml"

    @property
    def ledger(self) -> Path:
        return self.folder / "ledger.sqlite"

    @property
    def models(self) -> Path:
        return self.folder / "models"

    @property
    def unfinished(self) -> Path:
        return self.folder / "unfinished"

    @property
    def links(self) -> Path:
        return self.folder / "links"

    @property
    def tags(self) -> Path:
        return self.folder / "tags"
