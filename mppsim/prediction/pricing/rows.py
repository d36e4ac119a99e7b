"""The operators of an executor that takes a row at a time."""

import math

from mppsim.prediction.pricing.shared import Load, Priced, hashing, spilled_share, spilling
from mppsim.prediction.steps import added
from mppsim.prediction.work import Kind

_ENTRY_BYTES = 40  # beside each row in a hash table or a sort


def price(load: Load) -> Priced:
    operator = load.operator
    match operator.kind:
        case Kind.SCAN:
            read = {"scan_row": 1, "scan_byte": operator.stored_width}
            read["read_column"] = operator.stored_columns
            return Priced(added({}, read, load.examined))
        case Kind.INDEX_SCAN:
            return Priced({"index_lookup": load.loops, "index_row": load.examined})
        case Kind.HASH_JOIN:
            return _hash_join(load)
        case Kind.NESTED_LOOP | Kind.MERGE_JOIN:
            pairs = load.examined if operator.kind is Kind.NESTED_LOOP else sum(load.inputs)
            return Priced({"compare_pair": pairs}, {"output_row": load.rows})
        case Kind.HASH_AGGREGATE:
            return _hash_aggregate(load)
        case Kind.AGGREGATE | Kind.WINDOW:
            comparing = {"operation": load.examined * operator.keys}
            return Priced(comparing, {"output_row": load.rows})
        case Kind.SORT:
            return _sort(load)
        case Kind.STORE:
            return Priced({"store_row": load.examined, "copy_byte": load.examined * operator.width})
    return Priced(giving={"output_row": load.rows} if operator.kind is Kind.UNKNOWN else {})


def _hash_join(load: Load) -> Priced:
    operator, (probed, built) = load.operator, load.inputs
    probe, build = operator.inputs
    size = built / load.loops * (build.width + _ENTRY_BYTES)
    spilled = spilled_share(load, size)
    misses = load.target.prices.misses(size * (1 - spilled))
    each_built = {"build_row": 1, "copy_byte": build.width, "cache_miss": misses}
    each_probed = {"probe_cached_table": 1, "cache_miss": misses * (not operator.is_ordered)}
    building = added(spilling(built * spilled, build.width), each_built | hashing(operator), built)
    probing = added(spilling(probed * spilled, probe.width), each_probed, probed)
    probing = added(probing, hashing(operator), probed) | {"fetch_match": load.examined}
    return Priced(probing, {"output_row": load.rows}, building)


def _hash_aggregate(load: Load) -> Priced:
    operator = load.operator
    size = load.rows / load.loops * (operator.width + 2 * _ENTRY_BYTES)
    spilled = spilled_share(load, size)
    misses = load.target.prices.misses(size * (1 - spilled)) * (not operator.is_ordered)
    each = {"find_group": 1, "cache_miss": misses} | hashing(operator)
    taking = added(spilling(load.examined * spilled, operator.inputs[0].width), each, load.examined)
    return Priced(taking | {"new_group": load.rows}, {"output_row": load.rows})


def _sort(load: Load) -> Priced:
    """Under a limit, most rows lose against the last of those kept."""
    operator, kept = load.operator, max(load.rows / load.loops, 2)
    spilled = spilled_share(load, kept * (operator.width + _ENTRY_BYTES))
    comparisons = load.examined + load.rows * math.log2(kept)
    taking = {
        "store_row": load.rows,
        "copy_byte": load.rows * operator.width,
        "sort_comparison": comparisons,
        "text_comparison": comparisons * bool(operator.text_keys),
    }
    return Priced(taking | spilling(load.rows * bool(spilled), operator.width))
