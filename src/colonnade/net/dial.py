"""The label holder's end of a connection: it dials a partner over gRPC with mutual TLS."""

import contextlib
import ipaddress
import threading
import time
from collections.abc import Iterator
from typing import Any

from colonnade.net import certificates
from colonnade.net.certificates import Identity
from colonnade.net.channel import Channel
from colonnade.net.faults import Cause, FaultError
from colonnade.net.grpc_setup import GREETING, METHOD, PATIENCE, SERVICE, grpc, options
from colonnade.net.meter import Meter
from colonnade.net.stream import StreamLink

_RETRY_SECONDS = 0.05


def dial(
    address: str,
    identity: Identity,
    pinned: bytes,
    meter: Meter | None = None,
    *,
    wait: float = 0.0,
    patience: float = PATIENCE,
) -> Channel:
    """Open one job's channel to `host:port`, which must hold the key of the certificate `pinned`.

    The channel's peer is the name in that certificate. A failed attempt is repeated for `wait`
    seconds, for a listener that is still starting. `patience` is how long a peer may hang.
    """
    deadline = time.monotonic() + wait
    while True:
        try:
            return Channel(_connect(address, identity, pinned, patience), meter or Meter())
        except FaultError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def _connect(address: str, identity: Identity, pinned: bytes, patience: float) -> StreamLink:
    peer = certificates.name_of(pinned)
    connection = grpc.secure_channel(
        f"dns:///{address}",
        grpc.ssl_channel_credentials(pinned, identity.key, identity.certificate),
        [
            *options(patience),
            ("grpc.ssl_target_name_override", certificates.HOST_NAME),
            ("grpc.enable_http_proxy", int(not _is_loopback(address))),
            ("grpc.enable_retries", 0),  # Retries keep a copy of what was sent.
            ("grpc.use_local_subchannel_pool", 1),  # Inherit no back-off from an earlier dial.
            ("grpc.service_config_disable_resolution", 1),
        ],
    )
    link = StreamLink(peer, patience)
    link.hang_up = connection.close
    call = connection.stream_stream(f"/{SERVICE}/{METHOD}")(link.outgoing())
    greeted, answered = threading.Event(), threading.Event()

    def incoming() -> Iterator[bytes]:
        with contextlib.suppress(grpc.RpcError):
            if next(call, None) == GREETING:
                greeted.set()
                answered.set()
                yield from call
            call.cancel()

    def explain() -> FaultError:
        answered.set()
        silent = link.stalled or (call.done() and _mentions(call, "timeout", "timed out"))
        return FaultError(peer, Cause.SILENT if silent else Cause.LOST)

    threading.Thread(target=link.read, args=(incoming(), explain), daemon=True).start()
    try:
        answered.wait(patience)
        if not greeted.is_set():
            reason = _why_refused(call) if answered.is_set() else "it does not answer"
            detail = f"could not be reached at {address}: {reason}."
            raise FaultError(peer, Cause.UNREACHABLE, detail)
    except BaseException:
        connection.close()
        raise
    return link


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _mentions(call: Any, *phrases: str) -> bool:
    details = (call.details() or "").lower()
    return any(phrase in details for phrase in phrases)


def _why_refused(call: Any) -> str:
    if call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
        return "it is running as many jobs as it allows"
    if call.code() is grpc.StatusCode.UNIMPLEMENTED:
        return "it runs another program, or a version of Colonnade that differs too much"
    if _mentions(call, "certificate_verify_failed"):
        return "the certificate shown there is not the pinned one, or has expired"
    if _mentions(call, "connection refused"):
        return "nothing listens there"
    if _mentions(call, "resolving", "dns", "lookup"):
        return "that host name is unknown"
    if _mentions(call, "timeout", "timed out", "unreachable", "no route"):
        return "it does not answer"
    return "it hung up, most likely because it does not trust this party's certificate"
