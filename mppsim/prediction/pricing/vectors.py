"""The operators of an executor that takes a batch of columns at a time, as ours does."""

import math

from mppsim.columns.dense_set import is_dense
from mppsim.columns.rows import BATCH_ROWS
from mppsim.prediction.pricing.shared import (
    Load,
    Priced,
    read_share,
    spilled_share,
    spilling,
)
from mppsim.prediction.steps import added
from mppsim.prediction.work import MOTIONS, Counts, Kind, Operator
from mppsim.prices import SLOT_BYTES
from mppsim.storage.store import FILE_ROWS

_VALUES_PER_LINE, _VALUES_PER_PAGE = 16, 1024  # of a stored column, at four bytes each
_TRIAL_GROUPS = 2**18  # about so many show a partial aggregate whether it gains
_STREAMING = (Kind.HASH_JOIN, Kind.NESTED_LOOP, Kind.COMPUTE, Kind.CONSUMER, Kind.PRODUCER)
_FUTILE = 0.7  # groups for each row, above which a partial aggregate passes its rows on instead


def price(load: Load) -> Priced:
    operator = load.operator
    match operator.kind:
        case Kind.SCAN | Kind.INDEX_SCAN:
            read = load.examined * read_share(load)
            selected = load.rows if operator.per_examined else 0.0
            return Priced(
                {"scan_batch_row": read, "select_row": max(min(selected, read - selected), 0)}
            )
        case Kind.HASH_JOIN | Kind.MERGE_JOIN:
            return _hash_join(load)
        case Kind.NESTED_LOOP:
            return Priced({"compare_pair": load.examined * bool(operator.per_examined)})
        case Kind.HASH_AGGREGATE:
            return _hash_aggregate(load)
        case Kind.SORT:
            return _sort(load)
        case Kind.WINDOW:
            return Priced({"window_row": load.examined})
        case Kind.STORE:
            return Priced({"fetch_column": load.examined * operator.columns})
        case Kind.AGGREGATE:
            return Priced({"fetch_column": load.examined * operator.columns_read})
    return Priced()


def with_batches(priced: Priced, load: Load) -> Priced:
    """The interpreter's work for each batch, which counts where joins have left few rows in it."""
    operator = load.operator
    if not operator.inputs or operator.kind in (Kind.CONSUMER, Kind.APPEND):
        return priced
    columns = operator.columns if operator.kind in MOTIONS else operator.columns_read
    each: Counts = {"batch": operator.kind is not Kind.COMPUTE, "batch_column": columns}
    each["batch_operation"] = sum((*operator.per_examined.values(), *operator.per_row.values()))
    if operator.kind is Kind.REDISTRIBUTE:
        each["batch_share"] = columns * load.target.processes
    batches = _batches(operator.inputs[0], load.target.processes)
    return Priced(added(priced.taking, each, batches), priced.giving, priced.building)


def _batches(operator: Operator, processes: int) -> float:
    """The batches that it returns in one process. A scan's are full, but never span two files."""
    share = processes if operator.is_spread else 1
    full = operator.rows / share / BATCH_ROWS
    source = operator
    while source.kind in (Kind.CONSUMER, Kind.COMPUTE) and source.inputs:
        source = source.inputs[0]
    if source.kind is Kind.SCAN:
        return max(full, source.examined * source.unskipped / share / FILE_ROWS)
    if operator.kind is Kind.APPEND:
        return sum(_batches(each, processes) for each in operator.inputs)
    if operator.kind in _STREAMING and operator.inputs:
        return max(full, min(_batches(operator.inputs[0], processes), operator.rows / share))
    return full


def with_first_reads(priced: Priced, load: Load) -> Priced:
    """Lines and pages that are read in a run are prefetched. A lone one is waited for."""
    operator, steps = load.operator, [priced.taking, priced.building]
    if operator.kind is Kind.CONSUMER and not load.is_probing:
        return priced
    for at, reads in enumerate(operator.first_reads):
        rows = load.inputs[at] if load.inputs else load.examined
        rows *= read_share(load)
        is_spread = (operator.inputs[at] if operator.inputs else operator).is_spread
        for table_rows, columns in reads:
            own = max(table_rows / (load.target.processes if is_spread else 1), 1)
            lines, pages = own / _VALUES_PER_LINE, own / _VALUES_PER_PAGE
            untouched_lines, untouched_pages = math.exp(-rows / lines), math.exp(-rows / pages)
            each = {
                "read_line": lines * (1 - untouched_lines),
                "lone_line": lines * (1 - untouched_lines) * untouched_lines,
                "lone_page": pages * (1 - untouched_pages) * untouched_lines,
                "gather_value": rows * (rows < own),
            }
            steps[at] = added(steps[at], each, columns)
    return Priced(steps[0], priced.giving, steps[1])


def _lookups(load: Load, keys: float, lookups: float) -> Counts:
    """The steps to look one row up in a table of so many keys."""
    operator, prices = load.operator, load.target.prices
    if operator.key_span is not None and is_dense(operator.key_span, keys, lookups):
        misses = 0.0 if operator.is_ordered else prices.misses(operator.key_span / 4)
        return {"probe_ranked": 1, "dense_miss": misses, "pack_key": operator.keys - 1}
    misses = prices.table_misses(keys)
    words = operator.keys - operator.text_keys
    return {
        "probe_hashed": 1,
        "table_miss": prices.misses(keys * SLOT_BYTES) + misses,
        "pack_key": words if operator.keys > 1 else 0,
        "coded_key": operator.coded_keys,
        "text_key": operator.text_keys - operator.coded_keys,
    }


def _hash_join(load: Load) -> Priced:
    operator, (probed, built) = load.operator, load.inputs
    probe, build = operator.inputs
    size = built * (build.width + SLOT_BYTES)
    spilled = spilled_share(load, size)
    lookup = _lookups(load, built, probed)
    is_hashed = "probe_ranked" not in lookup
    each_built = {"build_row": 1, "build_hashed_row": is_hashed, "fetch_column": build.columns}
    building = added(spilling(built * spilled, build.width), each_built, built)
    probing = added(spilling(probed * spilled, probe.width), lookup, probed)
    scattered = load.target.prices.misses(size) * (not operator.is_ordered)
    each_match = {"match_row": 1, "match_miss": scattered * build.columns}
    each_match["match_column"] = max(build.columns - operator.keys, 0)
    each_match["fetch_column"] = max(operator.columns_read - 2 * operator.keys, 0)
    return Priced(added(probing, each_match, load.examined), {}, added(building, lookup, built))


def _hash_aggregate(load: Load) -> Priced:
    operator, rows, groups = load.operator, load.examined, load.rows
    fetching = {"fetch_column": rows * operator.columns_read}
    if operator.partial is not None and groups > max(_FUTILE * rows, _TRIAL_GROUPS):
        rows, groups = rows * _TRIAL_GROUPS / groups, _TRIAL_GROUPS
    if operator.is_ordered and operator.keys == 1:  # each run is a group, so it needs no table
        steps = {"group_key": rows, "new_group": groups}
        return Priced(fetching | steps)
    size = groups * (operator.width + SLOT_BYTES)
    spilled = spilled_share(load, size) * (operator.partial is None)
    misses = load.target.prices.misses(size)
    each = _lookups(load, groups, 0) | {
        "group_key": operator.keys,
        "group_miss": misses * (not operator.is_ordered),
    }
    taking = added(fetching | spilling(rows * spilled, operator.inputs[0].width), each, rows)
    each_group = {"new_group": 1, "group_column": operator.columns, "large_group": misses}
    return Priced(taking, added({}, each_group, groups))


def _sort(load: Load) -> Priced:
    operator = load.operator
    spilled = spilled_share(load, load.rows * (operator.width + SLOT_BYTES))
    taking = {
        "fetch_column": load.examined * operator.keys + load.rows * operator.columns,
        "sort_comparison": load.examined + load.rows * math.log2(max(load.rows, 2)),
        "sort_text_key": load.examined * operator.text_keys,
    }
    return Priced(taking | spilling(load.rows * bool(spilled), operator.width))
