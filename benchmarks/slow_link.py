"""A loopback TCP proxy that adds delay and caps the rate, to imitate a link between two sites.

    python benchmarks/slow_link.py TARGET_PORT --round-trip-ms 40 --megabits 1000

prints the port to dial instead of TARGET_PORT. From Python: `with slow_link(port) as slow_port`.
It imitates neither packet loss nor TCP's slow start.
"""

import argparse
import contextlib
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

HOST = "127.0.0.1"
PIECE_BYTES = 1 << 18
QUEUE_SECONDS = 0.02  # Like a router's buffer: a sender further ahead than this is held back.


@contextlib.contextmanager
def slow_link(port: int, round_trip_ms: float = 40, megabits: float = 1000) -> Iterator[int]:
    """Run the proxy in a process of its own, away from the caller's GIL, and give its port."""
    settings = [str(port), f"--round-trip-ms={round_trip_ms}", f"--megabits={megabits}"]
    with subprocess.Popen([sys.executable, __file__, *settings], stdout=subprocess.PIPE) as proxy:
        try:
            assert proxy.stdout is not None
            yield int(proxy.stdout.readline())
        finally:
            proxy.kill()


def carry(source: socket.socket, sink: socket.socket, delay: float, rate: float) -> None:
    """One direction: a piece waits its turn at `rate` bytes a second, then travels `delay`."""
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def arrive() -> None:
        with contextlib.suppress(OSError):
            while True:
                due, piece = in_flight.get()
                time.sleep(max(0, due - time.monotonic()))
                if not piece:
                    break
                sink.sendall(piece)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    far_end = threading.Thread(target=arrive, daemon=True)
    far_end.start()
    free_at = 0.0
    with contextlib.suppress(OSError):
        while far_end.is_alive() and (piece := source.recv(PIECE_BYTES)):
            free_at = max(free_at, time.monotonic()) + len(piece) / rate
            in_flight.put((free_at + delay, piece))
            time.sleep(max(0, free_at - QUEUE_SECONDS - time.monotonic()))
    in_flight.put((time.monotonic() + delay, b""))
    far_end.join()


def bridge(caller: socket.socket, port: int, delay: float, rate: float) -> None:
    with caller, contextlib.suppress(OSError), socket.create_connection((HOST, port)) as target:
        for end in (caller, target):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=carry, args=(target, caller, delay, rate), daemon=True)
        back.start()
        carry(caller, target, delay, rate)
        back.join()


def main() -> None:
    parser = argparse.ArgumentParser(description="Delay and cap TCP traffic on loopback.")
    parser.add_argument("port", type=int, help="the loopback port to forward to")
    parser.add_argument("--round-trip-ms", type=float, default=40)
    parser.add_argument("--megabits", type=float, default=1000, help="a second, each way")
    settings = parser.parse_args()
    link = (settings.port, settings.round_trip_ms / 2000, settings.megabits * 1e6 / 8)
    with socket.create_server((HOST, 0)) as server, contextlib.suppress(KeyboardInterrupt):
        print(server.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=bridge, args=(server.accept()[0], *link), daemon=True).start()


if __name__ == "__main__":
    main()
