"""Run one function as several parties, each in a thread of this process."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from colonnade.net.memory import connect_in_process
from colonnade.net.network import Network

Result = TypeVar("Result")
NAMES = ("bank", "telco", "shop", "insurer", "airline", "utility", "bureau", "clinic")


def run_networks(
    function: Callable[[Network], Result], parties: int | Sequence[str] = 2, timeout: float = 600
) -> list[Result]:
    """Each party's result, the label holder's first. `parties` is a count or a list of names.

    If parties fail, the first failure is raised: the others are its consequences.
    """
    if isinstance(parties, int):
        parties = [NAMES[i] if i < len(NAMES) else f"party{i}" for i in range(parties)]
    networks = connect_in_process(parties)
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def play(network: Network) -> None:
        try:
            results[network.me] = function(network)
            network.close()
        except BaseException as error:
            failures.append(error)  # Before the abort, so that it precedes what the abort causes.
            network.abort(error)

    threads = [threading.Thread(target=play, args=(each,), daemon=True) for each in networks]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + timeout
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if stuck := [name for name, thread in zip(parties, threads, strict=True) if thread.is_alive()]:
        failures.append(TimeoutError(f"Still running after {timeout} s: {', '.join(stuck)}."))
        for network in networks:
            network.abort(failures[-1])
    if failures:
        raise failures[0]
    return [results[party] for party in range(len(networks))]
