"""Vectors as they are saved and compared. No I/O.

A search has two stages. The signs of the first 384 dimensions, 48 bytes a vector, are held in
memory, and their Hamming distances give a shortlist; its saved vectors then give the cosines.
"""

import heapq
import math
import operator
import struct
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

Vector = Sequence[float]

_WORDS = 6
_SIGN_BITS = 64 * _WORDS
_SCALE = struct.Struct("<f")
_NUMPY_FROM = 5000  # vectors; below that, it is not worth importing


def unit(vector: Vector) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]


def dot(first: Iterable[float], second: Iterable[float]) -> float:
    return float(sum(map(operator.mul, first, second)))


def packed(vector: Vector) -> bytes:
    """A byte for each dimension, after the factor that makes their length 1."""
    peak = max(map(abs, vector)) or 1.0
    steps = array("b", [round(value / peak * 127) for value in vector])
    return _SCALE.pack(1 / (math.hypot(*steps) or 1.0)) + steps.tobytes()


def cosine(query: Vector, saved: bytes) -> float:
    """`query` has length 1. A vector of another size is from another model, and matches nothing."""
    steps = array("b", saved[_SCALE.size :])
    return _SCALE.unpack_from(saved)[0] * dot(query, steps) if len(steps) == len(query) else -1.0


def signature(saved: bytes) -> bytes:
    steps = array("b", saved[_SCALE.size :][:_SIGN_BITS])
    bits = sum(1 << at for at, step in enumerate(steps) if step > 0)
    return bits.to_bytes(_SIGN_BITS // 8, "little")


class SignatureIndex:
    """Signatures, as columns of 64-bit words."""

    def __init__(self) -> None:
        self._entries = array("q")
        self._columns = [array("Q") for _ in range(_WORDS)]

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, entries: bytes, signs: bytes) -> None:
        self._entries.extend(entry for (entry,) in struct.iter_unpack("<q", entries))
        words = array("Q", signs)
        for at, column in enumerate(self._columns):
            column.extend(words[at::_WORDS])

    def nearest(self, sign: bytes, count: int) -> list[int]:
        """The entries of the closest `count` signatures, closest first and then newest first."""
        wanted, places = array("Q", sign), None
        if len(self) > max(count, _NUMPY_FROM):
            with suppress(ImportError):
                places = self._with_numpy(wanted, count)
        if places is None:
            places = self._with_python(wanted, count)
        return list(dict.fromkeys(self._entries[at] for at in places))

    def _with_python(self, wanted: Sequence[int], count: int) -> list[int]:
        pairs = zip(self._columns, wanted, strict=True)
        counts = (map(int.bit_count, map(word.__xor__, column)) for column, word in pairs)
        distances = list(map(sum, zip(*counts, strict=True)))
        return heapq.nsmallest(count, range(len(self))[::-1], key=distances.__getitem__)

    def _with_numpy(self, wanted: Sequence[int], count: int) -> Any:
        from numpy import bitwise_count, flatnonzero, frombuffer, partition, uint64, zeros

        distances, step = zeros(len(self), "uint16"), 1 << 15  # a step stays in the cache
        for column, word in zip(self._columns, wanted, strict=True):
            words = frombuffer(column, uint64)
            for at in range(0, len(words), step):
                distances[at : at + step] += bitwise_count(words[at : at + step] ^ uint64(word))
        close = flatnonzero(distances <= partition(distances, count)[count])[::-1]
        return close[distances[close].argsort(kind="stable")[:count]].tolist()
