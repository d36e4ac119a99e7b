"""The operators of an executor that takes a row at a time, as PostgreSQL's does."""

import math

from msgspec.structs import replace

from mppsim.prediction.pricing.shared import (
    Load,
    Priced,
    hashing,
    read_share,
    spilled_share,
    spilling,
)
from mppsim.prediction.steps import added
from mppsim.prediction.work import SCATTERED_LOOKUPS, Counts, Kind, Operator

_ENTRY_BYTES = 40  # beside each row in a hash table or a sort
_GROUP_BYTES, _NUMERIC_STATE_BYTES = 80, 200
PAGE_BYTES, ROW_HEADER_BYTES, _INDEX_ENTRY_BYTES = 8192, 28, 24
# PostgreSQL's default. On a server that has more, a calibration finds that `read_page` is cheap.
_BUFFER_BYTES = 128 * 2**20
# An access grows dearer by steps, beyond these multiples of the engine's `cache_bytes`.
_CACHE_LEVELS = {"near_miss": 1 / 4, "cache_miss": 1, "memory_miss": 16}
_TOUCHED_BYTES = 64  # of a row in a hash table, by a probe
_USUAL_TABLE_ROWS = 2e6


def price(load: Load) -> Priced:
    operator, priced = load.operator, _price(load)
    taking = added(priced.taking, operator.per_loop, load.loops)
    taking = added(taking, {"restart": load.loops - 1, "text_byte": _text_bytes(load)})
    return replace(priced, taking=taking)


def _price(load: Load) -> Priced:
    operator = load.operator
    match operator.kind:
        case Kind.SCAN:
            return _scan(load)
        case Kind.INDEX_SCAN:
            return _index_scan(load)
        case Kind.HASH_JOIN:
            return _hash_join(load)
        case Kind.NESTED_LOOP:
            return Priced({"compare_pair": load.examined}, _returning(load))
        case Kind.MERGE_JOIN:
            return Priced({"merge_row": sum(load.inputs) * operator.keys}, _returning(load))
        case Kind.HASH_AGGREGATE:
            return _hash_aggregate(load)
        case Kind.AGGREGATE:
            comparing = {"operation": operator.keys, "text_comparison": operator.text_keys}
            return Priced(added({}, comparing, load.examined), _finishing(load))
        case Kind.WINDOW:
            return Priced(added({"window_row": load.examined}, _copy(operator), load.examined))
        case Kind.SORT:
            return _sort(load)
        case Kind.STORE:
            return Priced(added({"store_row": load.examined}, _copy(operator), load.examined))
        case Kind.UNKNOWN:
            return Priced(giving=_returning(load))
    return Priced(giving={"operation": load.rows})


def _scan(load: Load) -> Priced:
    """A table of over a quarter of the buffers is read past them, from the system's cache."""
    operator = load.operator
    width = operator.stored_width + ROW_HEADER_BYTES
    is_large = load.examined / load.loops * load.target.workers * width > _BUFFER_BYTES / 4
    each = {"scan_row": 1, "scan_byte": width, "read_page": is_large * width / PAGE_BYTES}
    read = load.examined * read_share(load)
    steps = added({}, each | {"read_column": operator.stored_columns}, read)
    passing = load.rows / max(load.examined, 1)
    # The processor guesses which way a test will go, and is wrong as often as the rarer way occurs.
    return Priced(steps | {"select_row": read * max(min(passing, 1 - passing), 0)})


def _index_scan(load: Load) -> Priced:
    """Each lookup jumps to a page of the index, and from there to those of the table."""
    operator = load.operator
    rows = operator.table_rows or _USUAL_TABLE_ROWS
    width = operator.stored_width and operator.stored_width + ROW_HEADER_BYTES
    size = rows * (width + _INDEX_ENTRY_BYTES)
    scattered = SCATTERED_LOOKUPS * load.loops + operator.jumps * load.examined
    reads = (scattered + load.examined * width / PAGE_BYTES) * max(1 - _BUFFER_BYTES / size, 0)
    if operator.page_reads is not None:
        reads = operator.page_reads * (load.examined + load.loops)
    steps = {
        "index_lookup": load.loops,
        "index_row": load.examined,
        "read_column": load.examined * operator.stored_columns,
        "index_miss": scattered * load.target.prices.misses(size),
        "fetch_page": reads,
    }
    return Priced(steps)


def _hash_join(load: Load) -> Priced:
    operator, (probed, built) = load.operator, load.inputs
    probe, build = operator.inputs
    sharing = load.target.workers if operator.is_shared else 1
    size = built / load.loops * sharing * (build.width + _ENTRY_BYTES)
    spilled = spilled_share(load, size)
    touched = min((_TOUCHED_BYTES + _ENTRY_BYTES) / (build.width + _ENTRY_BYTES), 1)
    misses = _misses(load, size * (1 - spilled) * touched)
    building = added(spilling(built * spilled, build.width), {"build_row": built})
    for each in (_copy(build), hashing(operator), misses):
        building = added(building, each, built)
    probing = added(spilling(probed * spilled, probe.width), {"probe_cached_table": probed})
    probing = added(probing, hashing(operator), probed) | {"fetch_match": load.examined}
    # A probe reads its bucket, half the time another key's row, and its first few matches' rows.
    accesses = 1.5 * probed + min(load.examined, 3 * probed)
    probing = added(probing, misses, accesses * _scattered(operator))
    return Priced(probing, _returning(load), building)


def _hash_aggregate(load: Load) -> Priced:
    operator = load.operator
    states = _numeric_states(operator)
    size = load.rows / load.loops * (operator.width + _GROUP_BYTES + states * _NUMERIC_STATE_BYTES)
    spilled = spilled_share(load, size)
    taking = spilling(load.examined * spilled, operator.inputs[0].width)
    comparing = {"operation": operator.keys, "text_comparison": operator.text_keys}
    taking = added(taking, {"find_group": 1} | hashing(operator) | comparing, load.examined)
    # The bucket, the group and each state lie apart.
    accesses = load.examined * (2 + min(states, 1)) * _scattered(operator)
    taking = added(taking, _misses(load, size * (1 - spilled)), accesses)
    return Priced(taking | {"new_group": load.rows}, _finishing(load))


def _sort(load: Load) -> Priced:
    """Under a limit, most rows lose against the last of those kept. The first key lies at hand;
    where it ties, the others have to be fetched from the rows."""
    operator = load.operator
    rows = load.examined if operator.sorts_all else min(load.rows, load.examined)
    kept = max(rows / load.loops, 2)
    size = kept * (operator.width + _ENTRY_BYTES)
    is_spilled = bool(spilled_share(load, size))
    # Rows with equal keys are set aside together.
    sorting = rows * math.log2(min(kept, 4 * (operator.distinct_keys or kept)))
    comparisons = load.examined + sorting
    taking = {
        "store_row": load.examined,
        "sort_comparison": comparisons,
        "sort_tie": sorting * math.log2(max(operator.keys, 1)),
        "sort_text": comparisons * math.log2(1 + operator.text_keys),
    }
    taking = added(taking, _copy(operator), load.examined)
    return Priced(
        taking | spilling(rows * is_spilled, operator.width), {"read_stored_row": load.rows}
    )


def _misses(load: Load, size: float) -> Counts:
    """The cache misses of one random access to `size` bytes."""
    misses = load.target.prices.misses
    return {price: misses(size / caches) for price, caches in _CACHE_LEVELS.items()}


def _scattered(operator: Operator) -> float:
    return 0.0 if operator.is_ordered else operator.scattered


def _copy(source: Operator) -> Counts:
    """The steps to store one of its rows."""
    return {"pass_column": source.columns, "copy_byte": source.width}


def _returning(load: Load) -> Counts:
    return {"output_row": load.rows, "pass_column": load.rows * load.operator.columns}


def _finishing(load: Load) -> Counts:
    return _returning(load) | {"numeric_state": load.rows * _numeric_states(load.operator)}


def _numeric_states(aggregate: Operator) -> float:
    """How many `numeric` sums one group keeps."""
    return aggregate.per_examined.get("numeric_aggregate", 0) / aggregate.grouping_sets


def _text_bytes(load: Load) -> float:
    """The bytes that functions and patterns read. A text is taken as twice the mean column."""
    operator = load.operator
    calls = sum(
        load.examined * operator.per_examined.get(name, 0)
        + load.rows * operator.per_row.get(name, 0)
        for name in ("text_function", "match_pattern")
    )
    if not operator.inputs:
        return calls * operator.stored_width / 4
    return calls * max(min(2 / max(each.columns, 1), 1) * each.width for each in operator.inputs)
