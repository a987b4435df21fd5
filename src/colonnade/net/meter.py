"""What a job costs one party: seconds, bytes and round trips, by phase."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class _Cost:
    seconds: float = 0.0
    bytes: int = 0
    depth: int = 0


class Meter:
    """Shared by all of one party's channels, and used from the thread that runs the protocol.

    Bytes count both directions, with Colonnade's headers but without those of TLS and HTTP/2.
    Rounds are round trips on the critical path. `depth` is the longest chain of messages, each sent
    after the one before had arrived, that ends here; two of them make a round trip.
    """

    def __init__(self) -> None:
        self.bytes = 0
        self.depth = 0
        self._started = time.perf_counter()
        self._settled = _Cost()
        self._phases: dict[str, _Cost] = {}
        self._open: list[_Cost] = []

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge a block to `name`. Repeats add up, and an inner phase pauses the outer one."""
        self._settle()
        self._open.append(self._phases.setdefault(name, _Cost()))
        try:
            yield
        finally:
            self._settle()
            self._open.pop()

    def report(self) -> dict[str, dict[str, float]]:
        """Each measure by phase. `total` also covers whatever ran outside any phase."""
        self._settle()
        costs = {**self._phases, "total": self._settled}
        return {
            "seconds": {name: cost.seconds for name, cost in costs.items()},
            "bytes": {name: cost.bytes for name, cost in costs.items()},
            "rounds": {name: (cost.depth + 1) // 2 for name, cost in costs.items()},
        }

    def _settle(self) -> None:
        now = _Cost(time.perf_counter() - self._started, self.bytes, self.depth)
        if self._open:
            self._open[-1].seconds += now.seconds - self._settled.seconds
            self._open[-1].bytes += now.bytes - self._settled.bytes
            self._open[-1].depth += now.depth - self._settled.depth
        self._settled = now
