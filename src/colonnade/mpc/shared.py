"""One party's additive share of an array of fixed-point numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from colonnade.arrays import Array, Integers, Words


def width_for(bound: float, scale: int) -> int:
    """The narrowest signed ring that holds every value up to `bound` in size."""
    return math.ceil(bound * 2.0**scale).bit_length() + 1


def to_words(values: ArrayLike, scale: int = 0) -> Words:
    words: Words = np.rint(np.asarray(values) * 2.0**scale).astype(np.int64).view(np.uint64)
    return words


def to_signed(words: Words, width: int) -> Integers:
    return (words << np.uint64(64 - width)).view(np.int64) >> (64 - width)


def low_bits(words: Words, width: int) -> Words:
    return words & np.uint64((1 << width) - 1)


@dataclass(frozen=True, eq=False, slots=True)
class Shared:
    """The two sides' words sum to value * 2**scale, modulo 2**width. Higher bits are junk.

    `bound` is a public limit on the size of every value, and an operation whose result might not
    fit its ring raises at once. None marks a residue that is meant to wrap, such as a bit: width
    1, where adding is XOR. Everything here is local and sends nothing.
    """

    words: Words
    side: int  # 0 at the label holder, 1 at its partner.
    width: int
    scale: int = 0
    bound: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.width <= 64:
            raise OverflowError(f"There is no ring of {self.width} bits.")
        if self.bound is not None and width_for(self.bound, self.scale) > self.width:
            raise OverflowError(
                f"{self.bound} in steps of 2**-{self.scale} overflows {self.width} bits."
            )

    @staticmethod
    def absent(
        shape: tuple[int, ...], width: int, scale: int = 0, bound: float | None = None
    ) -> "Shared":
        """Stands for a value at a party that holds no share of it."""
        return Shared(np.broadcast_to(np.uint64(0), shape), 1, width, scale, bound)

    def __bool__(self) -> NoReturn:
        raise TypeError("A shared value cannot steer the program. Use select, or reveal it.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.words.shape

    @property
    def limit(self) -> float:
        """The bound, for operations that make no sense on a residue."""
        if self.bound is None:
            raise OverflowError("This operation needs a public bound.")
        return self.bound

    def like(self, words: Words) -> "Shared":
        """Other shares in the same ring, under the same bound."""
        return Shared(words, self.side, self.width, self.scale, self.bound)

    def within(self, bound: float | None) -> "Shared":
        """State a bound that follows from what the values mean, where arithmetic cannot see it."""
        return Shared(self.words, self.side, self.width, self.scale, bound)

    def arrange(self, move: Callable[[Words], Array]) -> "Shared":
        """Move or repeat entries in a public way."""
        return self.like(move(self.words))

    def __getitem__(self, index: Any) -> "Shared":
        return self.like(self.words[index])

    def reshape(self, *shape: int) -> "Shared":
        return self.like(self.words.reshape(shape))

    def _combine(self, other: "Shared", words: Words) -> "Shared":
        if self.scale != other.scale:
            raise ValueError("Shared values must have the same scale to be added.")
        bound = None if self.bound is None or other.bound is None else self.bound + other.bound
        return Shared(words, self.side, min(self.width, other.width), self.scale, bound)

    def __add__(self, other: "Shared") -> "Shared":
        return self._combine(other, self.words + other.words)

    def __sub__(self, other: "Shared") -> "Shared":
        return self._combine(other, self.words - other.words)

    def __neg__(self) -> "Shared":
        return self.like(-self.words)

    def __invert__(self) -> "Shared":
        """NOT, of a bit."""
        return self.plus(1)

    def plus(self, public: ArrayLike) -> "Shared":
        """Add numbers that both sides know."""
        return self.plus_private(public, float(np.abs(public).max(initial=0)))

    def plus_private(self, values: ArrayLike | None, bound: float) -> "Shared":
        """Add numbers, at most `bound` in size, that only side 0 need know."""
        words = self.words
        if self.side == 0 and values is not None:
            words = words + to_words(values, self.scale)
        total = None if self.bound is None else self.bound + bound
        return Shared(words, self.side, self.width, self.scale, total)

    def times(self, factor: int) -> "Shared":
        bound = None if self.bound is None else self.bound * abs(factor)
        return Shared(self.words * to_words(factor), self.side, self.width, self.scale, bound)

    def sum(self, axis: int) -> "Shared":
        bound = None if self.bound is None else self.bound * self.shape[axis]
        return Shared(self.words.sum(axis=axis), self.side, self.width, self.scale, bound)

    def narrow(self, width: int | None = None) -> "Shared":
        """The same values in a smaller ring: by default the smallest that holds them."""
        width = width_for(self.limit, self.scale) if width is None else width
        if width > self.width:
            raise OverflowError("A ring cannot be widened locally.")
        return Shared(self.words, self.side, width, self.scale, self.bound)

    def residue(self, width: int) -> "Shared":
        """The low bits of each value."""
        return self.within(None).narrow(width)

    def rescale(self, scale: int) -> "Shared":
        """Change the number of fraction bits; the ring changes by as many, so this cannot fail.

        Dropping bits rounds to one of the two nearest values, at random and without bias.
        """
        dropped = self.scale - scale
        if dropped <= 0:
            width = min(64, self.width - dropped)
            return Shared(self.words << np.uint64(-dropped), self.side, width, scale, self.bound)
        shift = np.uint64(dropped)
        words = -(-self.words >> shift) if self.side else self.words >> shift
        bound = None if self.bound is None else math.ceil(self.bound * 2.0**scale) / 2.0**scale
        return Shared(words, self.side, self.width - dropped, scale, bound)


def _join(parts: Sequence[Shared], words: Words) -> Shared:
    if len({part.scale for part in parts}) > 1:
        raise ValueError("Shared values must have the same scale to be joined.")
    bounds = [part.bound for part in parts if part.bound is not None]
    bound = max(bounds) if len(bounds) == len(parts) else None
    return Shared(words, parts[0].side, min(part.width for part in parts), parts[0].scale, bound)


def concatenate(parts: Sequence[Shared], axis: int = 0) -> Shared:
    return _join(parts, np.concatenate([part.words for part in parts], axis))


def stack(parts: Sequence[Shared], axis: int = 0) -> Shared:
    return _join(parts, np.stack([part.words for part in parts], axis))
