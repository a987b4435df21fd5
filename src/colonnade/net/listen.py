"""A partner's end of a connection: it accepts jobs from pinned callers, over mutual TLS."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from colonnade.errors import ColonnadeError, InputError
from colonnade.net import certificates
from colonnade.net.certificates import Identity
from colonnade.net.channel import Channel
from colonnade.net.faults import Cause, FaultError, blame
from colonnade.net.grpc_setup import GREETING, METHOD, PATIENCE, SERVICE, grpc, options
from colonnade.net.meter import Meter
from colonnade.net.stream import StreamLink

Handler = Callable[[Channel, str], None]
_log = logging.getLogger("colonnade.net")


class Listener:
    """Serves `host:port` until closed. With port 0 the system picks one; see `port`.

    Only holders of the `trusted` certificates get through. For each job, `handler(channel, caller)`
    runs in a thread of its own, where `caller` is the name in the caller's certificate. The channel
    is closed when the handler returns, and aborted if it raises.
    """

    def __init__(
        self,
        address: str,
        identity: Identity,
        trusted: Iterable[bytes],
        handler: Handler,
        *,
        max_jobs: int = 8,
        patience: float = PATIENCE,
    ) -> None:
        pins = list(trusted)
        if not pins:
            raise InputError("A listener needs at least one trusted certificate.")
        self._callers = {certificates.fingerprint(pin): certificates.name_of(pin) for pin in pins}
        self._name = certificates.name_of(identity.certificate)
        self._handler = handler
        self._patience = patience
        self._pool = ThreadPoolExecutor(max_jobs, "colonnade-writer")
        methods = {METHOD: grpc.stream_stream_rpc_method_handler(self._serve)}
        self._server = grpc.server(
            self._pool,
            [grpc.method_handlers_generic_handler(SERVICE, methods)],
            # With SO_REUSEPORT, a second listener would silently take half of the callers.
            options=[*options(patience), ("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=max_jobs,
        )
        credentials = grpc.ssl_server_credentials(
            [(identity.key, identity.certificate)], b"\n".join(pins), require_client_auth=True
        )
        try:
            self.port: int = self._server.add_secure_port(address, credentials)
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {address}: it is in use, or not an address of this machine."
            ) from None
        self._server.start()

    def close(self, grace: float = 1.0) -> None:
        """Accept no more jobs, and cut off those still running after `grace` seconds."""
        self._server.stop(grace).wait()
        self._pool.shutdown(wait=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
        shown = context.auth_context()["x509_pem_cert"][0]
        caller = self._callers.get(certificates.fingerprint(shown))
        if caller is None:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "This certificate is not pinned.")
            return
        link = StreamLink(caller, self._patience)

        def hang_up() -> None:
            if not link.read_all.is_set():  # Otherwise the call is about to end in good order.
                context.cancel()

        def incoming() -> Iterator[bytes]:
            with contextlib.suppress(grpc.RpcError):
                yield from requests

        def explain() -> FaultError:
            # gRPC does not tell a server why a call ended.
            return FaultError(caller, Cause.LOST, "died, hangs or lost its connection.")

        link.hang_up = hang_up
        threading.Thread(target=link.read, args=(incoming(), explain), daemon=True).start()
        threading.Thread(target=self._run_job, args=(Channel(link, Meter()),), daemon=True).start()
        yield GREETING
        yield from link.outgoing()
        # Returning ends the call in both directions, so let the caller finish first.
        link.read_all.wait(self._patience)

    def _run_job(self, channel: Channel) -> None:
        try:
            self._handler(channel, channel.peer)
            channel.close()
        except BaseException as error:
            channel.abort(blame(error, self._name))
            if isinstance(error, ColonnadeError):
                _log.info("A job for %s ended early: %s", channel.peer, error)
            else:
                _log.exception("A job for %s failed.", channel.peer)
