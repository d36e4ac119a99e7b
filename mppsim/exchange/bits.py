"""Everything that the exchange does with a filter's data, in one place."""

from collections.abc import Mapping, Sequence

import numpy as np

from mppsim.exchange import bodies, hops
from mppsim.exchange.bodies import FirstPart
from mppsim.exchange.framing import FRAMINGS, Runs
from mppsim.exchange.messages import Encoded, Message, Push, Sideband
from mppsim.exchange.push import decode_push, encode_push
from mppsim.exchange.sideband import decode_sideband, encode_sideband
from mppsim.filters import merging
from mppsim.filters.base import Filter, Shape
from mppsim.filters.folds import FOLDS
from mppsim.filters.sizing import Sizing
from mppsim.settings import Settings


class Bits:
    """Works on real data. Whatever reads what another process sent raises DamagedFilter."""

    def __init__(self, settings: Settings) -> None:
        self._framing = FRAMINGS[settings.anser_framing]
        self._fold = FOLDS[settings.anser_fold]
        self._limit = settings.anser_max_info_size
        self._is_pulled = settings.anser_delivery == "pull"

    def encode(self, message: Message) -> Encoded:
        if isinstance(message, Sideband):
            return encode_sideband(message, self._framing, self._is_pulled)
        if isinstance(message, Push):
            return encode_push(message, self._is_pulled)
        return hops.encode_hop(message, self._framing)

    def decode(self, data: Encoded) -> Message:
        view = memoryview(data)
        if view[:1] == hops.MAGIC:
            return hops.decode_hop(view, self._framing, self._limit)
        if view[:1] == b"\0":  # a push begins with a big-endian character, and text has no NUL
            return decode_push(view, self._is_pulled)
        return decode_sideband(view, self._framing, self._limit)

    def encode_filter(self, filter: Filter) -> np.ndarray:
        return bodies.encode_filter(filter)

    def decode_filter(self, body: np.ndarray) -> Filter:
        return bodies.decode_filter(body)

    def encode_bitset(self, filter: Filter, parts: int = 1) -> np.ndarray:
        return bodies.encode_bitset(filter, parts)

    def decode_bitset(self, body: np.ndarray, shape: Shape) -> Filter:
        return bodies.decode_bitset(body, shape)

    def encode_first_parts(self, parts: Mapping[int, FirstPart]) -> np.ndarray:
        return bodies.encode_first_parts(parts)

    def decode_first_parts(self, body: np.ndarray) -> dict[int, FirstPart]:
        return bodies.decode_first_parts(body)

    def filter_of(self, shape: Shape, data: np.ndarray) -> Filter:
        return bodies.filter_of(shape, data)

    def union(self, shape: Shape, parts: Sequence[Filter]) -> Filter:
        return merging.union(shape, parts)

    def concatenate(self, pieces: Sequence[Filter], sizing: Sizing) -> Filter:
        return merging.concatenate(pieces, sizing)

    def zeros(self, size: int) -> np.ndarray:
        return np.zeros(size, np.uint8)

    def write(self, target: np.ndarray, source: np.ndarray | int) -> None:
        target[:] = source

    def fold(self, target: np.ndarray, source: Runs) -> None:
        self._fold(target, source.data, source.bounds)

    def fold_bitset(self, body: Runs, into: Filter) -> None:
        bodies.fold_bitset(body, into, self._fold)
