"""What a message costs between two processes, over gRPC with mutual TLS.

    python benchmarks/transport.py [--slow]

`--slow` goes through a link of 1 Gbit/s with a round trip of 40 ms. Each line gives the wall time
of a one-way message and the CPU time of both parties, without their simulated work.
"""

import argparse
import contextlib
import multiprocessing
import threading
import time
from multiprocessing.connection import Connection

import numpy as np
from slow_link import slow_link

from colonnade.net.certificates import Identity, new_identity
from colonnade.net.channel import Channel
from colonnade.net.dial import dial
from colonnade.net.listen import Listener

# Bytes a message, round trips, and seconds of work with the GIL held after each send.
LOOPBACK = [
    (1_000, 1000, 0.0),
    (1_000, 30, 0.008),
    (64_000, 500, 0.0),
    (430_000, 175, 0.0),
    (2_000_000, 60, 0.0),
    (2_000_000, 30, 0.008),
    (64_000_000, 2, 0.0),
]
SLOW = [(1_000, 10, 0.0), (430_000, 10, 0.008), (125_000_000, 1, 0.0), (125_000_000, 1, 1.0)]


def work(seconds: float) -> float:
    """Hold the GIL, as a run of small NumPy calls does. Returns the CPU time spent."""
    started, until = time.thread_time(), time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass
    return time.thread_time() - started


def rally(channel: Channel, serves: bool, size: int, trips: int, busy: float) -> np.ndarray:
    """Alternate strictly. Returns this party's CPU seconds, then each message's delay."""
    message = np.zeros(size // 8)
    delays, cpu = [], -time.process_time()
    for turn in range(2 * trips):
        if turn % 2 != serves:
            message[0] = time.monotonic()  # One clock serves all processes of a machine.
            channel.send("ball", message)
            cpu -= work(busy)
        else:
            sent = channel.receive("ball", message.dtype, message.shape)[0]
            delays.append(time.monotonic() - sent)
            time.sleep(busy)  # Let the peer finish, so that its work is not counted as delay.
    return np.array([cpu + time.process_time(), *delays])


def partner(identity: Identity, trusted: bytes, slow: bool, ports: Connection) -> None:
    done = threading.Event()

    def play(channel: Channel, _: str) -> None:
        try:
            for case in SLOW if slow else LOOPBACK:
                channel.exchange("costs", rally(channel, False, *case))
            channel.close()
        finally:
            done.set()

    with Listener("127.0.0.1:0", identity, [trusted], play) as listener:
        ports.send(listener.port)
        done.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the gRPC transport.")
    parser.add_argument("--slow", action="store_true")
    slow = parser.parse_args().slow
    bank, telco = new_identity("bank"), new_identity("telco")
    context = multiprocessing.get_context("spawn")
    ports, theirs = context.Pipe()
    process = context.Process(target=partner, args=(telco, bank.certificate, slow, theirs))
    process.daemon = True
    process.start()
    with (slow_link if slow else contextlib.nullcontext)(ports.recv()) as port:
        channel = dial(f"127.0.0.1:{port}", bank, telco.certificate)
        print(f"{'bytes':>12} {'work, ms':>9} {'median, ms':>11} {'CPU, ms':>9} {'CPU s/GB':>9}")
        for size, trips, busy in SLOW if slow else LOOPBACK:
            ours = rally(channel, True, size, trips, busy)
            both = np.stack([ours, channel.exchange("costs", ours)])
            delay, cpu = np.median(both[:, 1:]), both[:, 0].sum() / (2 * trips)
            costs = f"{delay * 1e3:11.3f} {cpu * 1e3:9.3f} {cpu / size * 1e9:9.2f}"
            print(f"{size:12,} {busy * 1e3:9.0f} {costs}")
        channel.close()
    process.join()


if __name__ == "__main__":
    main()
