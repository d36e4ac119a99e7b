"""The operators of an executor that takes a batch of columns at a time, as ours does."""

import math

from mppsim.columns.dense_set import is_dense
from mppsim.prediction.pricing.shared import (
    Load,
    Priced,
    hashing,
    read_share,
    spilled_share,
    spilling,
)
from mppsim.prediction.steps import added
from mppsim.prediction.work import Counts, Kind

_SLOT_BYTES = 16  # for each key of a hash table


def price(load: Load) -> Priced:
    operator = load.operator
    fetching = {"fetch_column": load.examined * operator.columns_read}
    match operator.kind:
        case Kind.SCAN | Kind.INDEX_SCAN:
            read = load.examined * read_share(load)
            selected = load.rows if operator.per_examined else 0.0
            return Priced({"scan_row": read, "select_row": min(selected, read)})
        case Kind.HASH_JOIN | Kind.MERGE_JOIN:
            return _hash_join(load)
        case Kind.NESTED_LOOP:
            return Priced({"compare_pair": load.examined}, {"output_row": load.rows})
        case Kind.HASH_AGGREGATE:
            return _hash_aggregate(load)
        case Kind.SORT:
            return _sort(load)
        case Kind.WINDOW:
            return Priced({"window_row": load.examined})
        case Kind.STORE:
            return Priced({"fetch_column": load.examined * operator.columns})
        case Kind.AGGREGATE:
            return Priced(fetching)
    return Priced()


def _lookups(load: Load, keys: float, lookups: float) -> Counts:
    """For one row, in a table of so many keys."""
    operator, prices = load.operator, load.target.prices
    if operator.key_span is not None and is_dense(operator.key_span, keys, lookups):
        misses = 0.0 if operator.is_ordered else prices.misses(operator.key_span / 4)
        return {"probe_dense_table": 1, "dense_miss": misses, "hash_column": operator.keys - 1}
    misses = prices.table_misses(keys)
    return {"probe_cached_table": 1 - misses, "probe_large_table": misses} | hashing(operator)


def _hash_join(load: Load) -> Priced:
    operator, (probed, built) = load.operator, load.inputs
    probe, build = operator.inputs
    size = built * (build.width + _SLOT_BYTES)
    spilled = spilled_share(load, size)
    lookup = _lookups(load, built, probed)
    is_hashed = "probe_dense_table" not in lookup
    each_built = {"build_row": 1, "build_hashed_row": is_hashed, "fetch_column": build.columns}
    building = added(spilling(built * spilled, build.width), each_built, built)
    probing = added(spilling(probed * spilled, probe.width), lookup, probed)
    probing = added(probing, {"fetch_column": probed * operator.keys})
    scattered = load.target.prices.misses(size) * (not operator.is_ordered)
    matches = {"fetch_match": load.examined, "match_miss": load.examined * scattered}
    return Priced(
        added(probing, matches), {"output_row": load.rows}, added(building, lookup, built)
    )


def _hash_aggregate(load: Load) -> Priced:
    operator = load.operator
    size = load.rows * (operator.width + _SLOT_BYTES)
    spilled = spilled_share(load, size) * (operator.partial is None)
    scattered = load.target.prices.misses(size) * (not operator.is_ordered)
    each = _lookups(load, load.rows, 0) | {
        "fetch_column": operator.columns_read,
        "group_key": operator.keys - operator.text_keys,
        "group_text_key": operator.text_keys,
        "group_miss": scattered * operator.columns,
    }
    taking = added(spilling(load.examined * spilled, operator.inputs[0].width), each, load.examined)
    return Priced(taking, {"new_group": load.rows, "group_column": load.rows * operator.columns})


def _sort(load: Load) -> Priced:
    operator = load.operator
    spilled = spilled_share(load, load.rows * (operator.width + _SLOT_BYTES))
    taking = {
        "fetch_column": load.examined * operator.keys + load.rows * operator.columns,
        "sort_comparison": load.examined + load.rows * math.log2(max(load.rows, 2)),
        "sort_text_key": load.examined * operator.text_keys,
    }
    return Priced(taking | spilling(load.rows * bool(spilled), operator.width))
