"""Listen for HTTP requests to an OnlineScorer, until a signal says to stop."""

import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from colonnade.api.http_app import make_app
from colonnade.api.http_guard import is_loopback
from colonnade.api.online import OnlineScorer
from colonnade.errors import InputError

TOKEN_VARIABLE = "COLONNADE_TOKEN"

_SHORTEST_TOKEN = 16
_CONNECTIONS = 1000  # Beyond these, a request gets 503.
_DRAIN_SECONDS = 30


def read_token(file: Path | None) -> str | None:
    """From the file or else the environment. An argument would show in the list of processes."""
    try:
        text = os.environ.get(TOKEN_VARIABLE) if file is None else file.read_text("latin-1")
    except OSError as error:
        raise InputError(f"Cannot read the token from {file}: {error.strerror}.") from None
    if text is None:
        return None
    token = text.strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"The token in {file or TOKEN_VARIABLE} must be one line of at least "
            f"{_SHORTEST_TOKEN} ASCII characters. `openssl rand -hex 32` makes one."
        )
    return token


def bind(address: str, token: str | None) -> socket.socket:
    """Claim HOST:PORT. Connections are refused, not kept waiting, until `serve` is ready."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None or parts.netloc != address:
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, not {address!r}.")
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {address}, so it needs a token. "
            f"Set {TOKEN_VARIABLE}, or pass --token-file."
        )
    # Named as TCP, or asyncio would leave Nagle's algorithm to delay every answer by 40 ms.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1" if host == "localhost" else host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {address}: {error.strerror}.") from None
    return listener


def serve(
    scorer: OnlineScorer,
    listener: socket.socket,
    token: str | None,
    announce: Callable[[str], None],
) -> None:
    """Connect the scorer, `announce` the URL, and answer until SIGTERM or Ctrl-C.

    The requests under way are finished first. Call this in the main thread.
    """
    config = uvicorn.Config(
        make_app(scorer, token),
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server, (host, port) = uvicorn.Server(config), listener.getsockname()[:2]
    with scorer:
        try:
            listener.listen()
        except OSError as error:  # Another program took the port while we were connecting.
            raise InputError(f"Cannot listen on port {port}: {error.strerror}.") from None
        # Uvicorn raises the signal again once it has stopped. Here that is the normal way to end.
        stops = (signal.SIGINT, signal.SIGTERM)
        handlers = {stop: signal.signal(stop, server.handle_exit) for stop in stops}
        try:
            announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            server.run([listener])
        finally:
            for stop, handler in handlers.items():
                signal.signal(stop, handler)
