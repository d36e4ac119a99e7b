"""Anser's four micro-benchmarks. Each calls `check` often, which may raise to cancel it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import ParamSpec, TypeVar

import numpy as np

from mppsim.columns.types import BIGINT
from mppsim.errors import invalid_parameter
from mppsim.exchange.bodies import encode_bitset, fold_bitset
from mppsim.exchange.framing import FRAMINGS, Framing, Runs
from mppsim.exchange.messages import Action, Address, Payload, Sideband
from mppsim.exchange.sideband import decode_sideband, encode_sideband
from mppsim.filters.base import WORD_BYTES, Census, Filter, Shape
from mppsim.filters.folds import FOLDS, Fold
from mppsim.filters.kinds import build
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.microbench.inputs import random_bitset, random_keys
from mppsim.settings import Settings

Check = Callable[[], None]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_LARGEST_BITSET = 2**27
_MOST_ITERS, _MOST_KEYS, _MOST_PROBES, _MOST_ELEMS = 10**6, 10**8, 10**9, 10**12
_FRAME_RUNS = 3
_PART = Sideband(Action.PART, Payload.BITSET, Address(0, 0, 0), total=1)


@dataclass(frozen=True)
class Probing:
    ms: float  # for all the probes, none of which is a key
    false_positive_rate: float
    false_negatives: int
    hit_ms: float  # for probing each key once
    filter_bytes: int
    hashes: int
    density: float | None


@dataclass(frozen=True)
class Framed:
    ms: float  # encoding, then folding from the wire
    wire_bytes: int
    encode_ms: float
    decode_ms: float  # to a dense bitset
    fold_dense_ms: float
    fold_wire_ms: float  # decoding no further than the framing must, and folding


def bench_fold(settings: Settings, bitset_bytes: int, iters: int, check: Check) -> float:
    """Milliseconds for one union."""
    _require_bitset(bitset_bytes)
    _require("iters", iters, 1, _MOST_ITERS)
    fold = FOLDS[settings.anser_fold]
    part = Runs.whole(random_bitset(bitset_bytes, 0.5).data.view(np.uint8))
    merged, watch = part.data[::-1].copy(), _Stopwatch(check)
    fold(merged, part.data, part.bounds)
    for _ in range(iters):
        watch.time(fold, merged, part.data, part.bounds)
    return watch.ms / iters


def bench_add(
    settings: Settings, total_elems: int, payload_bytes: int, nkeys: int, check: Check
) -> float:
    """Milliseconds for a million adds."""
    watch = _Stopwatch(check)
    _fill(bloom_shape(settings, total_elems, payload_bytes), nkeys, watch)
    return watch.ms * 1e6 / nkeys


def bench_probe(
    settings: Settings, total_elems: int, payload_bytes: int, nkeys: int, nprobes: int, check: Check
) -> Probing:
    _require("nprobes", nprobes, 1, _MOST_PROBES)
    filter = _fill(bloom_shape(settings, total_elems, payload_bytes), nkeys, _Stopwatch(check))
    filter.may_contain(next(random_keys(0, 1)))
    hits, misses = _Stopwatch(check), _Stopwatch(check)
    found = _count_passing(filter, 0, nkeys, hits)
    mistaken = _count_passing(filter, nkeys, nkeys + nprobes, misses)
    size, hashes = filter.shape.size, filter.shape.hashes
    return Probing(
        misses.ms, mistaken / nprobes, nkeys - found, hits.ms, size, hashes, filter.density()
    )


def bench_frame(
    settings: Settings, bitset_bytes: int, density_pct: float, framing: str, check: Check
) -> Framed:
    """Each time is a median, after a run that compiles the kernels and touches the memory."""
    _require_bitset(bitset_bytes)
    _require("density_pct", density_pct, 0, 100)
    chosen = FRAMINGS[settings.set("anser.framing", framing).anser_framing]
    part, fold = random_bitset(bitset_bytes, density_pct / 100), FOLDS[settings.anser_fold]
    merged = build(part.shape)
    runs = [_send(part, merged, chosen, fold, check) for _ in range(1 + _FRAME_RUNS)]
    encode, decode, dense, wire = map(median, zip(*[ms for _, ms in runs[1:]], strict=True))
    return Framed(encode + wire, runs[0][0], encode, decode, dense, wire)


class _Stopwatch:
    def __init__(self, check: Check) -> None:
        self.check = check
        self.ms = 0.0

    def time(
        self, step: Callable[_Arguments, _Result], *args: _Arguments.args, **kw: _Arguments.kwargs
    ) -> _Result:
        self.check()
        started = time.perf_counter()
        result = step(*args, **kw)
        self.ms += 1000 * (time.perf_counter() - started)
        return result


def _require(name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise invalid_parameter(f"{name} must be from {low} to {high}")


def _require_bitset(size: int) -> None:
    _require("bitset_bytes", size, WORD_BYTES, _LARGEST_BITSET)
    if size % WORD_BYTES:
        raise invalid_parameter(f"bitset_bytes must be a multiple of {WORD_BYTES}")


def bloom_shape(settings: Settings, total_elems: int, payload_bytes: int = 2**30) -> Shape:
    _require("total_elems", total_elems, 1, _MOST_ELEMS)
    _require("payload_bytes", payload_bytes, 1, 2**31 - 1)
    capped = Settings(settings.changed | {"anser.max_info_size": payload_bytes})
    spec = FilterSpec(0, (BIGINT,), Reach.LOCAL, 1, total_elems, source="")
    return Sizing(spec, capped).bloom(Census(total_elems))


def _fill(shape: Shape, nkeys: int, watch: _Stopwatch) -> Filter:
    _require("nkeys", nkeys, 1, _MOST_KEYS)
    filter = build(shape, random_keys(0, 1))  # compiles the kernel
    if not shape.hashes:  # a plug-in's kind that needs all its keys at once
        return watch.time(build, shape, list(random_keys(0, nkeys)))
    filter.data.fill(0)  # touches every page
    for words in random_keys(0, nkeys):
        watch.time(filter.add, words)
    return filter


def _count_passing(filter: Filter, start: int, stop: int, watch: _Stopwatch) -> int:
    batches = random_keys(start, stop)
    return sum(int(np.count_nonzero(watch.time(filter.may_contain, keys))) for keys in batches)


def _send(
    part: Filter, merged: Filter, framing: Framing, fold: Fold, check: Check
) -> tuple[int, list[float]]:
    """The message's size, and the times of the four steps that `Framed` lists."""
    encode, decode, from_dense, from_wire = watches = [_Stopwatch(check) for _ in range(4)]
    message = encode.time(
        lambda: encode_sideband(_PART._replace(body=Runs.whole(encode_bitset(part))), framing)
    )

    def read() -> Runs:
        return decode_sideband(memoryview(message), framing, 2 * _LARGEST_BITSET).body

    dense = Runs.whole(decode.time(lambda: read().dense()))
    from_dense.time(fold_bitset, dense, merged, fold)
    from_wire.time(lambda: fold_bitset(read(), merged, fold))
    return len(message), [watch.ms for watch in watches]
