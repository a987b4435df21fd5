"""A party's public card: what its partners pin, signed by itself, as text that survives e-mail."""

import base64
import hashlib
import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from colonnade.errors import InputError
from colonnade.net import authorities, certificates
from colonnade.net.pins import Pin
from colonnade.party.home_files import Versioned, check_format
from colonnade.party.names import check_name

FORMAT = 1
_PURPOSE = b"colonnade card 1\0"  # The same key signs the ledger.
_MAX_BYTES = 1 << 20
_Key = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


@dataclass(frozen=True)
class Card:
    name: str
    certificate: bytes = field(repr=False)  # The party's own, or with `host` its authority's chain.
    host: str | None
    relay_key: bytes = field(repr=False)
    signing_key: bytes = field(repr=False)
    issued: datetime
    expires: datetime
    fingerprint: str
    pin: Pin = field(repr=False)
    text: str = field(repr=False)

    @property
    def expired(self) -> bool:
        return self.expires <= datetime.now(UTC)


class _Body(msgspec.Struct):
    name: str
    certificate: bytes
    host: str | None
    relay_key: _Key
    signing_key: _Key
    issued: Annotated[datetime, msgspec.Meta(tz=True)]


class _Signed(Versioned):
    body: bytes
    signature: bytes


def verify(signing_key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(signing_key).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True


def make_card(
    pin: Pin, relay_key: bytes, signing_key: bytes, sign: Callable[[bytes], bytes]
) -> Card:
    body = msgspec.msgpack.encode(
        _Body(pin.party, pin.certificate, pin.host, relay_key, signing_key, datetime.now(UTC))
    )
    packed = msgspec.msgpack.encode(_Signed(FORMAT, body, sign(_PURPOSE + body)))
    return parse_card(_armour(base64.b64encode(packed).decode()).encode(), "The new card")


def read_card(path: str | os.PathLike[str]) -> Card:
    try:
        with Path(path).expanduser().open("rb") as file:
            return parse_card(file.read(_MAX_BYTES), str(path))
    except OSError as error:
        raise InputError(f"Cannot read the card {path}: {error.strerror}.") from None


def parse_card(content: bytes, source: str) -> Card:
    # Only base64's own characters count, so quoting, wrapping, line ends and encodings do not.
    letters = re.sub(rb"[^A-Za-z0-9+/=]", b"", content)
    _, *blocks = letters.split(b"BEGINCOLONNADECARD")
    if not blocks:
        raise InputError(
            f"{source} is not a card. Ask for the file NAME.card that `colonnade init` wrote."
        )
    encoded, *others = {block.partition(b"ENDCOLONNADECARD")[0] for block in blocks}
    if others:
        raise InputError(f"{source} holds several cards. Save each in a file of its own.")
    try:
        packed = base64.b64decode(encoded, validate=True)
        check_format(msgspec.msgpack.decode(packed, type=Versioned), FORMAT, source)
        signed = msgspec.msgpack.decode(packed, type=_Signed)
        body = msgspec.msgpack.decode(signed.body, type=_Body)
        if not verify(body.signing_key, _PURPOSE + signed.body, signed.signature):
            raise ValueError("The signature does not match.")
        return _card(body, encoded.decode(), source)
    except InputError:
        raise
    except (ValueError, msgspec.DecodeError, RecursionError, UnsupportedAlgorithm):
        raise InputError(
            f"{source} is damaged or was altered. Ask its owner to send it again."
        ) from None


def _card(body: _Body, encoded: str, source: str) -> Card:
    check_name(body.name)
    chain = x509.load_pem_x509_certificates(body.certificate)
    for each in chain:
        each.public_key()  # A key that cannot be loaded must fail now, not in a listener.
    if body.host is None:
        fits = certificates.name_of(body.certificate) == body.name
    else:
        fits = authorities.is_host(body.host) and all(map(authorities.is_authority, chain))
    if not fits:
        raise InputError(f"{source} holds a certificate that is not {body.name}'s.")
    pinned = (body.name, body.certificate, body.host, body.relay_key, body.signing_key)
    return Card(
        *pinned,
        issued=body.issued,
        expires=certificates.expiry(body.certificate),
        fingerprint=hashlib.sha256(_PURPOSE + msgspec.msgpack.encode(pinned)).hexdigest(),
        pin=Pin(body.name, body.certificate, body.host),
        text=_armour(encoded),
    )


def _armour(encoded: str) -> str:
    lines = textwrap.wrap(encoded, 64)
    return "\n".join(["-----BEGIN COLONNADE CARD-----", *lines, "-----END COLONNADE CARD-----", ""])
