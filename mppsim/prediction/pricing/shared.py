"""The steps that every engine takes alike."""

from typing import NamedTuple

import msgspec

from mppsim.prediction.filters import Fate
from mppsim.prediction.steps import added
from mppsim.prediction.target import Target
from mppsim.prediction.work import Counts, Kind, Operator

PER_PEER = "motion_peer"  # the one step that a process takes however few rows it has
_PROBED_WHILE_PAUSED = 0.01


class Load(NamedTuple):
    """An operator's rows in an average process of those that run it."""

    operator: Operator
    target: Target
    rows: float  # that it returns
    inputs: tuple[float, ...]  # that it takes from each
    examined: float  # that its conditions or aggregates see; see `Operator.examined`
    loops: float
    fate: Fate | None  # of its filter
    is_probing: bool  # of a producer: whether any of its consumers is
    is_under_consumer: bool


class Priced(msgspec.Struct, frozen=True):
    taking: Counts = {}  # while its first input's rows stream in; a motion's sender
    giving: Counts = {}  # while it returns rows; a motion's receiver
    building: Counts = {}  # while a join's second input streams in


def with_expressions(priced: Priced, load: Load) -> Priced:
    operator = load.operator
    taking = added(priced.taking, operator.per_examined, load.examined * read_share(load))
    return Priced(taking, added(priced.giving, operator.per_row, load.rows), priced.building)


def with_hand_over(priced: Priced, load: Load) -> Priced:
    """Consumers run inside their scan, so only the rows that pass them all are handed on."""
    source = load.operator
    while source.kind is Kind.CONSUMER:
        (source,) = source.inputs
    if source.kind is not Kind.SCAN or load.is_under_consumer:
        return priced
    return msgspec.structs.replace(priced, giving=added(priced.giving, {"scan_output": load.rows}))


def read_share(load: Load) -> float:
    """Of the rows that a scan's test would see, those that the engine does not skip."""
    skips = load.target.prices.skip_row or load.operator.is_partitioned
    return load.operator.unskipped if skips else 1.0


def motion(load: Load) -> Priced:
    """A row that stays in its process costs an engine of vectors nothing more than its hash."""
    operator, target, (sent,) = load.operator, load.target, load.inputs
    senders = target.processes_at(operator.inputs[0].site)
    receivers = 1 if operator.kind is Kind.GATHER else target.processes
    is_vectors = target.engine.executor == "vectors"
    leaving = 1 - 1 / receivers if is_vectors and operator.kind is not Kind.GATHER else 1
    out = sent * (receivers if operator.kind is Kind.BROADCAST else 1) * leaving
    into = load.rows * leaving
    taking = {"move_byte": out * operator.width / 2, PER_PEER: receivers}
    giving = {"move_byte": into * operator.width / 2, PER_PEER: senders}
    if not is_vectors:
        taking, giving = taking | {"move_row": out / 2}, giving | {"move_row": into / 2}
    elif operator.kind is Kind.REDISTRIBUTE:
        taking["move_row"] = sent
    if is_vectors:
        taking["move_column"] = sent * operator.columns
    return Priced(added(taking, hashing(operator), sent), giving)


def producer(load: Load) -> Priced:
    fate, (rows,) = load.fate, load.inputs
    if fate is None or not fate.is_built:
        return Priced()
    taking = added({"collect_key": rows}, _hashing_for_filter(load.operator), rows)
    if load.is_probing or fate.journey or load.target.settings.anser_size_from != "actual":
        taking = added(taking, {"add_key": 1} | _bloom_steps(load, fate, 1), rows)
        taking["clear_byte"] = fate.shape.size
    return Priced(taking)


def consumer(load: Load) -> Priced:
    fate = load.fate
    if fate is None or not fate.is_usable:
        return Priced()
    seen = load.examined * read_share(load)
    if not load.is_probing:
        seen *= _PROBED_WHILE_PAUSED
    shape = fate.shape
    test = "probe_bloom" if shape.hashes else "probe_bitmap" if shape.size else "probe_range"
    passing = load.rows / max(load.examined * load.operator.own_unskipped, 1)
    steps = {test: 1.0, "select_row": min(passing, 1)} | _hashing_for_filter(load.operator)
    return Priced(added({}, steps | _bloom_steps(load, fate, passing), seen))


def _bloom_steps(load: Load, fate: Fate, matching: float) -> Counts:
    """In a flat filter each bit of a key is a separate access. A probe stops at a clear bit."""
    shape = fate.shape
    if not shape.hashes:
        return {}
    is_flat = load.target.settings.anser_layout == "flat"
    accesses = 1 + is_flat * (shape.hashes - 1) * min(matching + fate.false_positive_rate, 1)
    return {
        "flat_bloom_bit": is_flat * shape.hashes,
        "cache_miss": accesses * load.target.prices.misses(shape.size),
    }


def hashing(operator: Operator) -> Counts:
    """The steps to hash one row's key."""
    return {"hash_column": operator.keys - operator.text_keys, "hash_text": operator.text_keys}


def _hashing_for_filter(operator: Operator) -> Counts:
    """A key of one integer goes into a filter unhashed."""
    return {} if operator.keys == 1 and not operator.text_keys else hashing(operator)


def spilled_share(load: Load, held_bytes: float) -> float:
    """Of what an operator would hold in one process, the share that goes to disk and back."""
    allowed = load.operator.memory_bytes or 1024 * load.target.settings.statement_mem
    return 1 - allowed / held_bytes if held_bytes > allowed else 0.0


def spilling(rows: float, width: float) -> Counts:
    return {"spill_row": rows, "spill_byte": rows * width} if rows else {}
