"""Loads gRPC quietly, and holds the settings that both ends of a connection share."""

import os
import re

# gRPC reads these once, when it is first imported. Its log repeats what our errors say, and its
# fork handlers stall and print whenever a subprocess is started.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

from colonnade.net.frames import MAX_FRAME_BYTES

__all__ = ["DRAINING", "GREETING", "METHOD", "PATIENCE", "SERVICE", "grpc", "has_port", "options"]

SERVICE = "colonnade.v1.Party"
METHOD = "Job"
GREETING = b"colonnade"  # The listener's first message: it has accepted the caller.
DRAINING = "This listener is shutting down."
PATIENCE = 30.0  # Seconds until a silent peer is given up.


def has_port(address: str) -> bool:
    """Whether this reads HOST:PORT. gRPC would take a missing port for 443."""
    found = re.fullmatch(r"(?:\[[\w:.%]+\]|[\w.-]+):([0-9]{1,5})", address)
    return found is not None and int(found[1]) < 1 << 16


def options(patience: float) -> list[tuple[str, int | str]]:
    # gRPC's own threads send and answer pings without the GIL. So a party that computes or waits
    # for however long stays alive, while a stopped process or a dead route does not.
    interval, timeout = round(patience * 1000 / 6), round(patience * 1000 * 2 / 3)
    return [
        ("grpc.keepalive_time_ms", interval),
        ("grpc.keepalive_timeout_ms", timeout),
        ("grpc.http2.ping_timeout_ms", timeout),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.max_ping_strikes", 0),
        ("grpc.max_receive_message_length", MAX_FRAME_BYTES),
        # A fixed window fills a long link from the first byte; a probed one starts at 64 KiB.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", 32 << 20),
        ("grpc.http2.max_frame_size", (1 << 24) - 1),
        # Encrypt in the thread that has the bytes in its cache, and read them in few calls.
        ("grpc.secure_endpoint.encryption_offload_threshold", 1 << 30),
        ("grpc.secure_endpoint.decryption_offload_threshold", 1 << 30),
        ("grpc.experimental.tcp_min_read_chunk_size", 1 << 18),
        ("grpc.experimental.tcp_read_chunk_size", 1 << 20),
        ("grpc.enable_channelz", 0),
    ]
