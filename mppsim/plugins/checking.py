"""Seeded tests of one plug-in, through the code that a cluster would run it in.

Each check is given the class twice, from two runs of its file, as two processes would have it.
It returns a line about how the plug-in does, or raises SqlError and names the case that failed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, get_args

import numpy as np

from mppsim.columns.types import BIGINT
from mppsim.errors import SqlError, SqlState
from mppsim.exchange import topologies
from mppsim.exchange.bodies import decode_filter, encode_bitset, encode_filter, fold_bitset
from mppsim.exchange.framing import Runs
from mppsim.exchange.load import Contributors, load_of
from mppsim.exchange.port import ClusterShape
from mppsim.exchange.rehearsal import ExchangeFailed, rehearse
from mppsim.exchange.routes import routes_of
from mppsim.exchange.topologies import TOPOLOGIES
from mppsim.filters.base import HIGHEST, LOWEST, Census, DamagedFilter, Filter, Shape
from mppsim.filters.bloom import FlatBloom, expected_density
from mppsim.filters.folds import FOLDS
from mppsim.filters.kinds import build
from mppsim.filters.merging import concatenate
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.plugins.adapters import ask_rule, engine_topology, filter_class, wire_framing
from mppsim.plugins.api import BitsetKind, Framing, Progress, Rule, Stage, StaticKind, Topology
from mppsim.settings import Settings

_KEY_COUNTS = (1, 2, 3, 100, 5000, 100_000)
_BITS_AND_HASHES = ((12.0, 4), (1.0, 1), (64.0, 16))
_PRODUCERS = (1, 4)
_BODY_BYTES = (1, 2, 3, 253, 254, 255, 256, 4099, 2**16, 2**20 + 16)
_HOSTS = (*range(1, 10), 16, 31, 32)
_REHEARSALS = 300
_DENSITIES = (0.0, 0.001, 0.1, 0.5, 1.0)


class _Failure(Exception):
    pass


def check_plugin(plugin: Any, twin: Any, seed: int) -> str:
    """The plug-in must have been installed."""
    random = np.random.default_rng(seed)
    if issubclass(plugin, Framing):
        return _check_framing(plugin, twin, random)
    if issubclass(plugin, Rule):
        return _check_rule(plugin, twin)
    if issubclass(plugin, Topology):
        return _check_topology(plugin, twin, seed)
    return _check_kind(twin, random)


@contextmanager
def _case(description: str) -> Iterator[None]:
    try:
        yield
    except (_Failure, ExchangeFailed, DamagedFilter, SqlError) as error:
        detail = error.detail if isinstance(error, SqlError) else None
        message = f"{description}: {error}"
        raise SqlError(SqlState.EXTERNAL_ROUTINE_EXCEPTION, message, detail=detail) from None


def _check_kind(twin: type[BitsetKind | StaticKind], random: np.random.Generator) -> str:
    def receive(keys: np.ndarray, sizing: Sizing) -> Filter:
        sent = decode_filter(encode_filter(_exchange(keys, sizing)))
        return filter_class(twin)(sent.shape, sent.data)

    for count, (bits, hashes), producers in product(_KEY_COUNTS, _BITS_AND_HASHES, _PRODUCERS):
        sizing = _sizing(twin.name, producers, bits, hashes)
        origin = "one producer" if producers == 1 else f"merged from {producers} producers"
        for pattern, keys in _key_sets(count, random).items():
            knobs = f"bits_per_key = {bits:g}, hash_count = {hashes}"
            with _case(f"{count} {pattern} keys, {origin}, {knobs}"):
                _require_no_false_negatives(receive(keys, sizing), keys, random)
    keys = _random_words(_KEY_COUNTS[-1], random)
    usual = receive(keys, _sizing(twin.name, 1, *_BITS_AND_HASHES[0]))
    rate = usual.may_contain(_random_words(len(keys), random)).mean()
    return f"{rate:.2%} false positives at {usual.shape.bits_per_key:.1f} bits a key"


def _sizing(kind: str, producers: int, bits_per_key: float, hash_count: int) -> Sizing:
    knobs = {"anser.bits_per_key": bits_per_key, "anser.hash_count": hash_count}
    settings = Settings({"anser.filter_type": kind, "anser.min_bytes": 64, **knobs})
    return Sizing(FilterSpec(0, (BIGINT,), Reach.MERGED, producers, 0, source=""), settings)


def _random_words(count: int, random: np.random.Generator) -> np.ndarray:
    return random.integers(LOWEST, HIGHEST, count)


def _key_sets(count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        "random": _random_words(count, random),
        "repeating": random.integers(0, 1 + count // 10, count),
    }


def _exchange(keys: np.ndarray, sizing: Sizing) -> Filter:
    """The producers have unequal shares, and each reads its keys in several batches."""
    shares = np.split(keys, len(keys) * np.arange(1, sizing.producers) ** 2 // 16)
    if sizing.static:
        parts = [build(sizing.part(Census(len(own))), np.array_split(own, 3)) for own in shares]
        return concatenate(parts, sizing)
    merged = build(sizing.whole(Census(len(keys))))
    for own in shares:
        part = build(merged.shape, np.array_split(own, 3))
        fold_bitset(Runs.whole(encode_bitset(part)), merged, FOLDS["vector"])
    return merged


def _require_no_false_negatives(
    filter: Filter, keys: np.ndarray, random: np.random.Generator
) -> None:
    """The keys come in another order and other batches than they were added in, among others."""
    order = random.permutation(2 * len(keys))
    probes = np.concatenate([keys, _random_words(len(keys), random)])[order]
    passes = np.concatenate([filter.may_contain(batch) for batch in np.split(probes, [1, 1000])])
    if lost := np.count_nonzero(~passes & (order < len(keys))):
        raise _Failure(f"false negatives for {lost} of them, when another process probes")


def _check_framing(plugin: type[Framing], twin: type[Framing], random: np.random.Generator) -> str:
    sender, receiver, shares = wire_framing(plugin), wire_framing(twin), {}
    for size, density in product(_BODY_BYTES, _DENSITIES):
        body = np.packbits(random.random(8 * size, np.float32) < density)
        with _case(f"{size} bytes with {density:.1%} of the bits set"):
            text = sender.escape(body)
            if not np.array_equal(receiver.unescape(memoryview(text)), body):
                raise _Failure("decode does not give back what encode was given")
        shares[density] = len(text) / size
    return "of 1 MB it sends " + ", ".join(
        f"{shares[density]:.1%} at density {density:.1%}" for density in _DENSITIES[1:-1]
    )


def _check_topology(plugin: type[Topology], twin: type[Topology], seed: int) -> str:
    other = engine_topology(twin)
    for hosts in _HOSTS:
        with _case(f"{hosts} hosts"):
            routes = routes_of(plugin.name, ClusterShape.even(hosts, hosts))
            load = load_of(routes, routes.stripes, Contributors.ALL)
            if _answers(TOPOLOGIES[plugin.name], hosts) != _answers(other, hosts):
                raise _Failure("two processes get different answers")
    for number in range(_REHEARSALS):
        with _case("an exchange on a virtual clock"):
            rehearse({"anser.topology": plugin.name}, seed * _REHEARSALS + number, number % 3 > 0)
    return (
        f"{_REHEARSALS} exchanges, most under faults, lost no key; on {hosts} hosts a filter takes"
        f" {load.hops} hops, and the busiest link carries it {load.link:.1f} times"
    )


def _answers(topology: topologies.Topology, hosts: int) -> list[tuple[int | None, int | None]]:
    return [
        (topology.fold_to(host, stripe, hosts), topology.copy_from(host, stripe, hosts))
        for stripe, host in product(range(topology.stripes(hosts)), range(hosts))
    ]


def _check_rule(plugin: type[Rule], twin: type[Rule]) -> str:
    verdicts = []
    for estimate, overrun, size in product((1, 10**6), (0, 1, 5, 100), (0, 64, 2**21)):
        keys, rules = estimate * overrun, (plugin(), twin())
        is_healthy = overrun == 1 and 8 * size >= 16 * keys > 16
        history = (_progress(stage, keys, estimate, size) for stage in get_args(Stage))
        verdicts.append(any(_gives_up(rules, step, is_healthy) for step in history))
    return f"gives up {sum(verdicts)} of {len(verdicts)} filters"


def _progress(stage: Stage, keys: int, estimate: int, size: int) -> Progress:
    """Of a bloom filter with four hashes, or of an exact kind without data."""
    is_built, shape = stage != "before", Shape(FlatBloom.kind, Census(keys), size, hashes=4)
    density = expected_density(shape, keys) if size and is_built else None
    return Progress(stage, keys, estimate, 1, size, is_built * keys / 1e6, lambda: density)


def _gives_up(rules: Sequence[Rule], progress: Progress, is_healthy: bool) -> bool:
    with _case(f"{progress} with density {progress.density}"):
        answer, again = (ask_rule(rule, progress) for rule in rules)
        if answer != again:
            raise _Failure("two processes get different answers")
        if answer and is_healthy:
            raise _Failure("it gives up a roomy filter whose keys are as many as estimated")
        return answer
