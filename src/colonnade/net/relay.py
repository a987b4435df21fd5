"""End-to-end encryption between two partners, whose messages the label holder forwards."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import msgspec
import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from colonnade.arrays import Octets

KEY_BYTES = 32
_TAG_BYTES = 16
_PIECE_BYTES = 1 << 20  # AESGCM takes under 2 GiB a call, and a small piece stays in cache.


@dataclass(frozen=True)
class RelayKeys:
    """A partner's X25519 secret, and the other partners' public keys by name.

    The public keys must come from this partner's operator. Whoever supplies them can read along.
    """

    secret: bytes = field(repr=False)
    pinned: Mapping[str, bytes]
    job: bytes = b""  # Two partners that were told of different jobs cannot hear each other.


def new_secret() -> bytes:
    return os.urandom(KEY_BYTES)


def public_key(secret: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def sealed_size(size: int) -> int:
    return size + _TAG_BYTES * len(_piece_starts(size))


class Tunnel:
    """Both directions between two partners, for one job.

    Each partner draws a secret for the job and offers its public key. A direction's AES-256-GCM key
    is derived from two X25519 agreements: that of the pinned keys, which authenticates, and that of
    the offers, which makes it fresh. Nonces count the pieces sent, and each piece is bound to its
    message's label. So the label holder learns steps and sizes only, and if it alters, repeats,
    reflects or reorders a message, or puts in an offer of its own, `open` fails.
    """

    def __init__(self, keys: RelayKeys, me: str, peer: str, secret: bytes, offer: bytes) -> None:
        """Raises ValueError if the peer's `offer` is not a usable public key."""
        material = _agree(keys.secret, keys.pinned[peer]) + _agree(secret, offer)
        ours = (me, public_key(keys.secret), public_key(secret))
        theirs = (peer, keys.pinned[peer], offer)
        self._outward = _derive(material, keys.job, ours, theirs)
        self._inward = _derive(material, keys.job, theirs, ours)
        self._pieces_sealed = 0
        self._pieces_opened = 0

    def seal(self, label: bytes, plain: memoryview) -> Octets:
        sealed = np.empty(sealed_size(len(plain)), np.uint8)
        for index, start in enumerate(_piece_starts(len(plain))):
            nonce = self._pieces_sealed.to_bytes(12, "little")
            self._pieces_sealed += 1
            piece = self._outward.encrypt(nonce, plain[start : start + _PIECE_BYTES], label)
            at = start + index * _TAG_BYTES
            sealed.data[at : at + len(piece)] = piece
        return sealed

    def open(self, label: bytes, sealed: Octets, plain: memoryview) -> None:
        """Fill `plain`. Raises ValueError unless this is the peer's next message, intact."""
        for index, start in enumerate(_piece_starts(len(plain))):
            nonce = self._pieces_opened.to_bytes(12, "little")
            self._pieces_opened += 1
            at = start + index * _TAG_BYTES
            piece = sealed.data[at : at + _PIECE_BYTES + _TAG_BYTES]
            try:
                plain[start : start + _PIECE_BYTES] = self._inward.decrypt(nonce, piece, label)
            except InvalidTag:
                raise ValueError("The message is not authentic.") from None


def _piece_starts(size: int) -> range:
    return range(0, max(size, 1), _PIECE_BYTES)  # An empty message is authenticated too.


def _agree(secret: bytes, public: bytes) -> bytes:
    ours = X25519PrivateKey.from_private_bytes(secret)
    return ours.exchange(X25519PublicKey.from_public_bytes(public))


def _derive(
    material: bytes,
    job: bytes,
    sender: tuple[str, bytes, bytes],
    receiver: tuple[str, bytes, bytes],
) -> AESGCM:
    context = msgspec.msgpack.encode(("colonnade relay 1", sha256(job).digest(), sender, receiver))
    return AESGCM(HKDF(SHA256(), KEY_BYTES, salt=None, info=context).derive(material))
