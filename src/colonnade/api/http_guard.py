"""Who may use the scoring endpoint: holders of the token, or else programs on this machine."""

import base64
import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

HEALTH = "/health"


def is_loopback(host: str | None) -> bool:
    """Judged by the text alone: whoever owns a name decides what it resolves to."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refuse(status: int, text: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": text}, status, headers)


class Guard:
    """Middleware. It sets `scope["trusted"]`; only the health check is answered without that."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._digest = None if token is None else hashlib.sha256(token.encode()).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if self._digest is None:
            refusal = _unless_local(headers)
        else:
            refusal = _unless_authorised(headers, scope["method"] == "GET", self._digest)
        scope["trusted"] = refusal is None
        is_open = self._digest is not None and scope["path"] == HEALTH
        await (self._app if refusal is None or is_open else refusal)(scope, receive, send)


def _unless_local(headers: Headers) -> Response | None:
    """A web page can make the browser call loopback, but cannot forge these two headers."""
    host = headers.get("host", "")
    try:
        named_loopback = is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        named_loopback = False
    if not named_loopback:
        return refuse(403, "Without a token, this server answers only as localhost or 127.0.0.1.")
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return refuse(403, "This server does not answer other sites' pages.")
    return None


def _unless_authorised(headers: Headers, only_reads: bool, digest: bytes) -> Response | None:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    given = b""
    if scheme.lower() == "bearer":
        given = credentials.strip().encode("latin-1")
    # A password lets a browser open the OpenAPI page. It would send that for any site's requests
    # too, so a password cannot score.
    elif scheme.lower() == "basic" and only_reads:
        try:
            given = base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            given = b""
    if hmac.compare_digest(hashlib.sha256(given).digest(), digest):  # Digests hide its length.
        return None
    challenge = 'Basic realm="Any name, and the token as the password"' if only_reads else "Bearer"
    text = "Send the token in the header `Authorization: Bearer TOKEN`."
    return refuse(401, text, {"WWW-Authenticate": challenge})
