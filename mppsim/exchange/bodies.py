"""Filters as the bodies of messages. Decoders raise DamagedFilter."""

import struct
from collections.abc import Mapping

import numpy as np

from mppsim.exchange.framing import Runs
from mppsim.filters.base import WORD_BYTES, Census, DamagedFilter, Filter, Shape
from mppsim.filters.folds import Fold
from mppsim.filters.kinds import KINDS

_BITSET = struct.Struct("<4I")  # Anser's: magic, version, part index, parts folded
_MAGIC, _VERSION = 0x41424631, 1
_SHAPE = struct.Struct("<24sQqqQII")  # kind, keys, low, high, size, hashes, parts
_ENTRY = struct.Struct("<iI")  # producer, and whether its data follows its shape
_LARGEST_FILTER = 2**30  # above what any setting allows

BITSET_HEADER_BYTES, SHAPE_BYTES, ENTRY_BYTES = _BITSET.size, _SHAPE.size, _ENTRY.size

# What a producer says first: its part, or only the shape of one that is too large to send yet.
FirstPart = Filter | Shape


def encode_bitset(bits: Filter, parts: int = 1) -> np.ndarray:
    return _after(_BITSET.pack(_MAGIC, _VERSION, 0, parts), bits)


def decode_bitset(body: np.ndarray, shape: Shape) -> Filter:
    _check_bitset(Runs.whole(body), shape)
    return filter_of(shape, body[_BITSET.size :])


def fold_bitset(body: Runs, into: Filter, fold: Fold) -> None:
    """OR a bitset into a filter of its shape, reading only the stretches that were sent."""
    _check_bitset(body, into.shape)
    bounds = np.maximum(body.bounds - _BITSET.size, 0)
    fold(into.data.view(np.uint8), body.data[_BITSET.size :], bounds)


def encode_shape(shape: Shape) -> np.ndarray:
    return np.frombuffer(_pack_shape(shape), np.uint8)


def decode_shape(body: np.ndarray) -> Shape:
    if len(body) < _SHAPE.size:
        raise DamagedFilter("shape is cut off")
    name, keys, low, high, size, hashes, parts = _SHAPE.unpack_from(body.data)
    kind = name.rstrip(b"\0").decode("latin-1")
    if kind not in KINDS or size % WORD_BYTES or size > _LARGEST_FILTER:
        raise DamagedFilter("unknown shape")
    return Shape(kind, Census(keys, low, high), size, hashes, parts)


def encode_filter(filter: Filter) -> np.ndarray:
    return _after(_pack_shape(filter.shape), filter)


def decode_filter(body: np.ndarray) -> Filter:
    return filter_of(decode_shape(body), body[_SHAPE.size :])


def encode_first_parts(parts: Mapping[int, FirstPart]) -> np.ndarray:
    pieces = []
    for producer, part in parts.items():
        entry = _ENTRY.pack(producer, isinstance(part, Filter))
        pieces.append(np.frombuffer(entry, np.uint8))
        pieces.append(encode_filter(part) if isinstance(part, Filter) else encode_shape(part))
    return np.concatenate(pieces)


def decode_first_parts(body: np.ndarray) -> dict[int, FirstPart]:
    parts: dict[int, FirstPart] = {}
    while len(body):
        shape = decode_shape(body[_ENTRY.size :])
        producer, has_data = _ENTRY.unpack_from(body.data)
        body = body[_ENTRY.size + _SHAPE.size :]
        parts[producer] = filter_of(shape, body[: shape.size]) if has_data else shape
        body = body[shape.size if has_data else 0 :]
    return parts


def filter_of(shape: Shape, data: np.ndarray) -> Filter:
    if len(data) != shape.size or shape.kind not in KINDS:
        raise DamagedFilter("filter has the wrong size")
    return KINDS[shape.kind](shape, data.view(np.uint64))


def _pack_shape(shape: Shape) -> bytes:
    return _SHAPE.pack(shape.kind.encode(), *shape.census, shape.size, shape.hashes, shape.parts)


def _after(header: bytes, filter: Filter) -> np.ndarray:
    return np.concatenate([np.frombuffer(header, np.uint8), filter.data.view(np.uint8)])


def _check_bitset(body: Runs, shape: Shape) -> None:
    if body.size != _BITSET.size + shape.size or not len(body.data) or body.bounds[0, 0]:
        raise DamagedFilter("bitset has the wrong size")
    magic, version, index, parts = _BITSET.unpack_from(body.data.data)
    if (magic, version) != (_MAGIC, _VERSION) or index >= parts:
        raise DamagedFilter("bitset has a bad header")
