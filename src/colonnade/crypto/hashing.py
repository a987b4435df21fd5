"""BLAKE2b over many short messages at once.

The hash is libsodium's. A kernel calls it in a loop, which is four times as fast as `hashlib` and
leaves the GIL free.
"""

import nacl.bindings  # noqa: F401  Starts libsodium, which picks the fastest code for this CPU.
import numpy as np
from llvmlite.binding import add_symbol
from nacl._sodium import ffi, lib  # type: ignore[import-not-found]
from numba import types

from colonnade.arrays import Integers, Octets, Words
from colonnade.kernels import kernel

SALT_BYTES = 16

# Linked by name rather than by address, so that the compiled kernel can be cached.
_SYMBOL = "crypto_generichash_blake2b_salt_personal"
add_symbol(_SYMBOL, int(ffi.cast("uintptr_t", ffi.addressof(lib, _SYMBOL))))
_POINTER = _SIZE = types.uintp
_blake2b = types.ExternalFunction(
    _SYMBOL,
    # digest, its size, message, its size, key, its size, salt, personalisation
    types.intc(_POINTER, _SIZE, _POINTER, types.ulonglong, _POINTER, _SIZE, _POINTER, _POINTER),
)


def hash_messages(
    joined: Octets, lengths: Integers, words: int, *, purpose: bytes, salt: bytes = b""
) -> Words:
    """Hash each of the messages laid end to end in `joined`, into (len(lengths), words).

    Row i is `blake2b(message i, digest_size=8 * words, person=purpose, salt=salt)`.
    """
    if not 1 <= words <= 8 or max(len(purpose), len(salt)) > SALT_BYTES:
        raise ValueError("BLAKE2b gives 1 to 8 words, and takes 16 bytes of salt and of purpose.")
    if lengths.min(initial=0) < 0 or lengths.sum() != len(joined):
        raise ValueError("The lengths do not divide the bytes into messages.")
    labels = salt.ljust(SALT_BYTES, b"\0") + purpose.ljust(SALT_BYTES, b"\0")
    out = np.empty((len(lengths), words), np.uint64)
    _hash_each(joined, lengths, np.frombuffer(labels, np.uint8), out)
    return out


def hash_rows(rows: Words, words: int, *, purpose: bytes) -> Words:
    """Hash each row of a matrix, into (len(rows), words)."""
    lengths = np.full(len(rows), 8 * rows.shape[1], np.int64)
    return hash_messages(rows.ravel().view(np.uint8), lengths, words, purpose=purpose)


@kernel(
    "void(Array(uint8, 1, 'C', readonly=True), Array(int64, 1, 'C', readonly=True),"
    " Array(uint8, 1, 'C', readonly=True), uint64[:, ::1])"
)
def _hash_each(joined: Octets, lengths: Integers, labels: Octets, out: Words) -> None:
    message, digest, size = joined.ctypes.data, out.ctypes.data, 8 * out.shape[1]
    salt = labels.ctypes.data
    for index in range(len(lengths)):
        _blake2b(digest, size, message, lengths[index], 0, 0, salt, salt + SALT_BYTES)
        message += lengths[index]
        digest += size
