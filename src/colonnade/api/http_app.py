"""The HTTP routes over an OnlineScorer."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from colonnade.api.http_guard import HEALTH, Guard, refuse
from colonnade.api.http_schema import SCORE, describe
from colonnade.api.online import OnlineScorer, Pending
from colonnade.errors import InputError

Result = TypeVar("Result")

MAX_BODY_BYTES = 8 << 20
_BODY_SECONDS = 30
_SMALL_BYTES = 4096  # A request of this size takes less time to read than to hand to a thread.


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[Any]


def make_app(scorer: OnlineScorer, token: str | None) -> FastAPI:
    def submit(body: bytes) -> Pending:
        try:
            rows = msgspec.json.decode(body, type=_Body).rows
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            shape = 'Send JSON of the form {"rows": [{"id": ...}]}.'
            raise HTTPException(400, f"{shape} {str(error)[:200]}") from None
        try:
            return scorer.submit(rows)
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    def finish(pending: Pending) -> Response:
        scores, outage = scorer.finish(pending)
        problem = outage and outage.detail
        return _json(model_id=scorer.model_id, scores=scores.to_dicts(), problem=problem)

    async def score(request: Request) -> Response:
        body = await _body_of(request)
        small = len(body) <= _SMALL_BYTES
        pending = await _run(submit, body, small)
        if not pending.joint.done():
            await asyncio.wait([asyncio.wrap_future(pending.joint)], timeout=pending.seconds_left)
        return await _run(finish, pending, small)

    async def health(request: Request) -> Response:
        outage = scorer.outage
        problem = outage.detail if outage and request.scope["trusted"] else None
        return _json(status="degraded" if outage else "ready", problem=problem)

    async def explain(_: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        return refuse(error.status_code, error.detail, dict(error.headers or {}))

    # Without a validator's address, the page calls no other host.
    app = FastAPIOffline(
        redoc_url=None, title="Colonnade", swagger_ui_parameters={"validatorUrl": None}
    )
    schema = describe(scorer, token is not None)
    app.openapi = lambda: schema  # type: ignore[method-assign]
    app.add_route(SCORE, score, ["POST"])
    app.add_route(HEALTH, health, ["GET"])
    app.add_exception_handler(HTTPException, explain)
    app.add_middleware(Guard, token=token)
    return app


async def _body_of(request: Request) -> bytes:
    # No form on another site's page can send this type.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the header `Content-Type: application/json`.")
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise HTTPException(413, f"A body has at most {MAX_BODY_BYTES >> 20} MiB.")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive.") from None
    return bytes(body)


async def _run(work: Callable[[Any], Result], argument: Any, small: bool) -> Result:
    return work(argument) if small else await asyncio.to_thread(work, argument)


def _json(**fields: Any) -> Response:
    return Response(msgspec.json.encode(fields), media_type="application/json")
