"""Filters that cannot be ORed. Each producer builds a piece, and the pieces travel side by side."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

import numpy as np

from mppsim.filters.base import WORD_BYTES, Census, DamagedFilter, Filter, Shape

PIECE_TYPES = [np.dtype(code) for code in "?BHILbhilfd"]


class StaticFilter(Filter):
    """Each piece is stored as a word for its type, a word for its length, and its padded bytes.

    A producer without keys leaves an empty piece.
    """

    @classmethod
    def build_piece(cls, words: np.ndarray, bits_per_key: float) -> np.ndarray:
        """A flat array of one of the PIECE_TYPES, which is not empty."""
        raise NotImplementedError

    @classmethod
    def probe_piece(cls, piece: np.ndarray, words: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @classmethod
    def shape_for(cls, census: Census, bits_per_key: float) -> Shape:
        """Its size is a guess until it has been built."""
        words = 1 + int(census.keys * bits_per_key) // 64
        return Shape(cls.kind, census, words * WORD_BYTES, budget=bits_per_key)

    @classmethod
    def build(cls, shape: Shape, chunks: Iterable[np.ndarray]) -> Filter:
        data = _packed(cls.build_piece(np.concatenate(list(chunks)), shape.budget))
        return cls(Shape(cls.kind, shape.census, data.nbytes), data)

    @classmethod
    def join(cls, parts: Sequence[Filter], partitioned: bool) -> Filter:
        """A partitioned filter has a piece for each segment, and asks only one about each key."""
        if any(part.shape.census.keys and not isinstance(part, cls) for part in parts):
            raise DamagedFilter(f"a part is not of the kind {cls.kind}")
        empty = _packed(np.empty(0, np.uint8))
        data = np.concatenate([part.data if isinstance(part, cls) else empty for part in parts])
        census = reduce(Census.plus, [part.shape.census for part in parts])
        return cls(Shape(cls.kind, census, data.nbytes, parts=partitioned * len(parts)), data)

    @cached_property
    def _pieces(self) -> list[np.ndarray]:
        pieces, rest = [], self.data
        while len(rest):
            if len(rest) < 2 or rest[0] >= len(PIECE_TYPES) or rest[1] > rest[2:].nbytes:
                raise DamagedFilter("piece is cut off")
            pieces.append(rest[2:].view(PIECE_TYPES[rest[0]])[: rest[1]])
            rest = rest[2 + _whole_words(pieces[-1]) :]
        return pieces

    def is_sound(self) -> bool:
        return len(self._pieces) > 0 and self.shape.parts in (0, len(self._pieces))

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        passes = np.zeros(len(words), np.bool_)
        for piece in self._pieces:
            if len(piece) and len(words):
                passes |= self.probe_piece(piece, words)
        return passes

    def may_contain_placed(self, words: np.ndarray, segments: np.ndarray) -> np.ndarray:
        passes = np.zeros(len(words), np.bool_)
        for segment, piece in enumerate(self._pieces):
            rows = np.flatnonzero(segments == segment)
            if len(piece) and len(rows):
                passes[rows] = self.probe_piece(piece, words[rows])
        return passes


def _whole_words(piece: np.ndarray) -> int:
    return -(-piece.nbytes // WORD_BYTES)


def _packed(piece: np.ndarray) -> np.ndarray:
    data = np.zeros(2 + _whole_words(piece), np.uint64)
    data[:2] = PIECE_TYPES.index(piece.dtype), len(piece)
    data[2:].view(piece.dtype)[: len(piece)] = piece
    return data
