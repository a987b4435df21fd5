"""What a partner's side of one job works with. All of it comes from that party's own operator."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from colonnade.party.account import Account
from colonnade.party.own_data import OwnData


@dataclass(frozen=True)
class Feed:
    # The same object until the table changes. Raises PolicyError once the offer is withdrawn.
    current: Callable[[], OwnData]
    account: Account = field(default_factory=Account)
    tags_folder: Path | None = None  # None keeps the tags of online scoring in memory.
    stopping: threading.Event = field(default_factory=threading.Event)
