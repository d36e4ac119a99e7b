"""Filters with sizes in place of bits, so that a thousand processes can exchange 64 MB each."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from mppsim.exchange import hops, push, sideband
from mppsim.exchange.bits import Bits
from mppsim.exchange.bodies import BITSET_HEADER_BYTES, ENTRY_BYTES, SHAPE_BYTES, FirstPart
from mppsim.exchange.framing import BLOCK_BYTES, Runs
from mppsim.exchange.messages import Action, Encoded, Hop, Message, Payload, Sideband
from mppsim.filters.base import WORD_BYTES, Census, Filter, Shape
from mppsim.filters.building import KeyBuffer
from mppsim.filters.sizing import Sizing
from mppsim.settings import Settings

_SPARSE_BLOCK_BITS = 8 * BLOCK_BYTES
_ZSTD_OVER_ENTROPY = 1.6  # what level 1 makes of thinly scattered bits
# Every body is a slice of this. It is never read or written, so it takes no memory.
_NOTHING = np.zeros(2**30, np.uint8)


class Outline(Filter):
    """A filter's shape, standing in for the filter."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, _NOTHING[: shape.size].view(np.uint64))


class CountedKeys(KeyBuffer):
    def __init__(self, census: Census) -> None:
        super().__init__(ordinal=False)
        self.census = census

    def build(self, shape: Shape) -> Filter:
        return Outline(shape)


class Envelope:
    """A message that is not encoded, with the length that it would have."""

    __slots__ = ("body_bytes", "message", "size")

    def __init__(self, message: Message, header_bytes: int, body_bytes: int) -> None:
        self.message, self.body_bytes, self.size = message, body_bytes, header_bytes + body_bytes

    def __len__(self) -> int:
        return self.size


class _Body(np.ndarray):
    content: Any = None  # what it would decode to; a slice has none


class Sizes(Bits):
    def __init__(
        self,
        settings: Settings,
        fill: float,
        charge: Callable[[Envelope, bool], None],
        charge_copy: Callable[[int], None],
    ) -> None:
        """`fill`: the share of a part's bits that are set. `charge` is called for each message,
        with True when it is encoded and False when it is decoded. `charge_copy` is called with the
        bytes of each piece that is put together from chunks."""
        super().__init__(settings)
        self._framing_name = settings.anser_framing
        self._fill = fill
        self._charge = charge
        self._charge_copy = charge_copy

    def encode(self, message: Message) -> Encoded:
        if isinstance(message, Hop | Sideband):
            is_text, size = isinstance(message, Sideband), message.body.size
            header = (
                sideband.HEADER_BYTES + len(message.address.key) if is_text else hops.HEADER_BYTES
            )
            if size and message.action is not Action.DOWN:
                is_bitset = message.payload in (Payload.BITSET, Payload.CHUNK)
                size = framed_size(
                    self._framing_name, size, self._fill if is_bitset else 0.5, is_text
                )
        else:
            header, size = push.header_bytes(message.address, self._is_pulled), len(message.body)
        envelope = Envelope(message, header, size)
        self._charge(envelope, True)
        return cast(Encoded, envelope)

    def decode(self, data: Encoded) -> Message:
        envelope = cast(Envelope, data)
        self._charge(envelope, False)
        return envelope.message

    def encode_filter(self, filter: Filter) -> np.ndarray:
        return _body(SHAPE_BYTES + filter.shape.size, filter)

    def decode_filter(self, body: np.ndarray) -> Filter:
        return getattr(body, "content", None) or Outline(Shape("pulled", Census(0)))

    def encode_bitset(self, filter: Filter, parts: int = 1) -> np.ndarray:
        return _NOTHING[: BITSET_HEADER_BYTES + filter.shape.size]

    def decode_bitset(self, body: np.ndarray, shape: Shape) -> Filter:
        return Outline(shape)

    def encode_first_parts(self, parts: Mapping[int, FirstPart]) -> np.ndarray:
        data = sum(part.shape.size for part in parts.values() if isinstance(part, Filter))
        return _body(len(parts) * (ENTRY_BYTES + SHAPE_BYTES) + data, parts)

    def decode_first_parts(self, body: np.ndarray) -> dict[int, FirstPart]:
        return dict(cast(_Body, body).content)

    def filter_of(self, shape: Shape, data: np.ndarray) -> Filter:
        self._charge_copy(shape.size)
        return Outline(shape)

    def union(self, shape: Shape, parts: Sequence[Filter]) -> Filter:
        return Outline(shape)

    def concatenate(self, pieces: Sequence[Filter], sizing: Sizing) -> Filter:
        starts = WORD_BYTES * (len(pieces) + 1) if len(pieces) > 1 else 0
        size = starts + sum(piece.shape.size for piece in pieces)
        return Outline(pieces[0].shape._replace(size=size))

    def zeros(self, size: int) -> np.ndarray:
        return _NOTHING[:size]

    def write(self, target: np.ndarray, source: np.ndarray | int) -> None:
        pass

    def fold(self, target: np.ndarray, source: Runs) -> None:
        pass

    def fold_bitset(self, body: Runs, into: Filter) -> None:
        pass


def framed_size(framing: str, size: int, fill: float, is_text: bool = True) -> int:
    """The expected length of `size` bytes in which a share `fill` of the bits is set."""
    if framing == "sparse_cobs":
        used = 1 - (1 - fill) ** _SPARSE_BLOCK_BITS
        size = math.ceil(size * (used + 1 / _SPARSE_BLOCK_BITS))
    elif framing == "zstd_cobs":
        entropy = -sum(p * math.log2(p) for p in (fill, 1 - fill) if p)
        size = math.ceil(size * min(1, entropy * _ZSTD_OVER_ENTROPY))
    if not is_text:
        return size
    return 4 * math.ceil(size / 3) if framing == "base64" else size + size // 254 + 1


def _body(size: int, content: object) -> np.ndarray:
    body = _NOTHING[:size].view(_Body)
    body.content = content
    return body
