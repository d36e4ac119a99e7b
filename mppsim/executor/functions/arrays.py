"""The functions to which `sql.expressions.arrays` reduces everything that is done with arrays."""

import numpy as np
import pyarrow.compute as pc

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat, repeat
from mppsim.columns.strict import row_count, spread, take_rows
from mppsim.columns.types import TEXT, Kind, SqlType
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import unsupported
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.site import (
    Compile,
    Evaluator,
    Implementation,
    Site,
    by_option,
    words,
)
from mppsim.executor.keys.grouper import Grouper
from mppsim.plan.expressions import Call, placeholder
from mppsim.values import array_text
from mppsim.values.array_text import Elements
from mppsim.values.formatting import held_text, to_text
from mppsim.values.parsing import arrays_of, elements_of, parse_elements
from mppsim.values.text import (
    array_values,
    byte_lengths,
    from_strings,
    join,
    only_where,
    pool_of,
    regroup,
    to_strings,
)


def any_element(call: Call, compile: Compile) -> Evaluator:
    """ANY. The test reads an element, and then the other arguments, as placeholders."""
    array, *values, test = map(compile, call.args)
    type = call.args[0].type
    ids = [placeholder(position, arg.type).id for position, arg in enumerate(call.args[:-1])]

    def evaluate(batch: Batch) -> Vector:
        arrays = spread(array(batch), batch.rows)
        elements = elements_of(arrays, type)
        if not (count := len(elements.values)):
            return Vector(np.zeros(batch.rows, np.bool_), arrays.nulls)
        others = [spread(take_rows(value(batch), elements.owners), count) for value in values]
        inputs = dict(zip(ids, [elements.values, *others], strict=True))
        passes = spread(test(Batch(count, inputs)), count)
        if passes.nulls is None:
            return Vector(elements.count_where(passes.values) > 0, arrays.nulls)
        found = elements.count_where(passes.values & ~passes.nulls) > 0
        unknown = (elements.count_where(passes.nulls) > 0) & ~found
        return Vector(found, either_null(arrays.nulls, unknown))

    return evaluate


def _flat(elements: Elements, site: Site) -> Elements:
    if elements.shapes:
        raise unsupported(f"{site.name} on an array of several dimensions")
    return elements


def _array_item(site: Site, values: Vector) -> Vector:
    return array_text.as_items(held_text(values, site.call.args[0].type))


def _array_of_items(site: Site, items: Vector) -> Vector:
    """The items may be arrays, whose shapes must then agree."""
    arrays, pool = join("{", items, "}"), pool_of(items)
    may_nest = len(pool) > len(items) or (pool.data == ord("{")).any()
    return array_text.tidy(arrays) if may_nest else arrays


def _shapes(arrays: Vector) -> np.ndarray:
    """A row for each array, with the length of each of its dimensions and then zeros."""
    nested = array_text.shapes_of(arrays)
    shapes = np.zeros((len(arrays), max(map(len, nested.values()), default=1)), np.int64)
    shapes[:, 0] = array_text.count_elements(arrays)
    for row, shape in nested.items():
        shapes[row, : len(shape)] = shape
    return shapes


def _array_length(site: Site, arrays: Vector, dimension: Vector) -> Vector:
    shapes, wanted = _shapes(arrays), words(dimension)[:, None] - 1
    lengths = (shapes * (np.arange(shapes.shape[1]) == wanted)).sum(axis=1)
    return Vector(lengths, lengths == 0)


def _array_ndims(site: Site, arrays: Vector) -> Vector:
    counts = (_shapes(arrays) > 0).sum(axis=1)
    return Vector(counts, counts == 0)


def _distinct_arrays(arrays: Vector) -> tuple[Elements, np.ndarray]:
    """The text of the elements of each array once, and which of those arrays each row has."""
    used, places = np.unique(arrays.values, return_inverse=True)
    pool = pool_of(arrays)
    if len(used) > 1:
        return array_text.split(Vector(used, pool=pool)), places
    # A long array is read at many positions, in one batch after another.
    latest = pool.memo.get("elements")
    if latest is None or latest[0] != used[0]:
        latest = pool.memo["elements"] = used[0], array_text.split(Vector(used, pool=pool))
    return latest[1], places


def _element(site: Site, arrays: Vector, *subscripts: Vector) -> Vector:
    """`subscript` takes one for each dimension, and `element` counts through them all."""
    elements, places = _distinct_arrays(arrays)
    shapes = np.zeros((len(elements.counts), len(subscripts)), np.int64)
    shapes[:, 0] = elements.counts
    for row, shape in elements.shapes.items() if site.name == "subscript" else ():
        shapes[row] = shape if len(shape) == len(subscripts) else 0
    offsets, exists = 0, np.ones(row_count(arrays, *subscripts), np.bool_)
    for sizes, subscript in zip(shapes[places].T, map(words, subscripts), strict=True):
        exists &= (subscript >= 1) & (subscript <= sizes)
        offsets = offsets * sizes + subscript - 1
    if not exists.any():
        return repeat(None, site.type, len(exists))
    texts = elements.values.take(((elements.firsts[places] + offsets) * exists).astype(np.uint32))
    return parse_elements(texts.with_nulls(either_null(texts.nulls, ~exists)), site.type)


def _slice(site: Site, arrays: Vector, low: Vector, high: Vector) -> Vector:
    elements = _flat(array_text.split(spread(arrays, row_count(arrays, low, high))), site)
    owners = elements.owners
    positions = np.arange(1, len(owners) + 1) - elements.firsts[owners]
    after, before = (take_rows(end, owners).values for end in (low, high))
    return array_text.build(elements.where((positions >= after) & (positions <= before)))


def _array_to_string(site: Site, *args: Vector) -> Vector:
    arrays, separators, *for_null = (spread(arg, row_count(*args)) for arg in args)
    elements, type = array_text.split(arrays), site.call.args[0].type.element
    texts, nulls = elements.values, elements.values.nulls
    if len(texts) and (type.kind is Kind.TIMESTAMPTZ or type.kind is Kind.CHAR):
        texts = to_text(parse_elements(texts, type), type, site.zone)
    if nulls is not None and for_null:
        stand_ins = only_where(nulls, for_null[0].take(elements.owners))
        texts = join(only_where(~nulls, texts), stand_ins)
    elements = elements._replace(values=texts)
    if nulls is not None and not for_null:
        elements = elements.where(~nulls)
    if not len(owners := elements.owners):
        return repeat("", TEXT, len(arrays))
    between = only_where(np.append(False, owners[1:] == owners[:-1]), separators.take(owners))
    return regroup(join(between, elements.values), elements.firsts)


def _string_to_array(site: Site, texts: Vector, separator: Vector, *for_null: Vector) -> Vector:
    """Without a separator, each character is an element."""

    def split(strings: Vector, delimiter: str) -> Vector:
        if site.name == "characters_to_array":
            separated = pc.replace_substring_regex(to_strings(strings), "(?s)(.)", "\\1\0")
            strings, delimiter = from_strings(pc.utf8_rtrim(separated, "\0")), ""
        lists = pc.split_pattern(to_strings(strings), delimiter or "\0")
        elements = Elements(array_values(lists.offsets), from_strings(lists.values), {})
        return array_text.build(elements.where((byte_lengths(strings) > 0)[elements.owners]))

    count = row_count(texts, separator, *for_null)
    arrays = by_option(split, [separator], spread(texts, count))
    if not for_null:
        return arrays
    elements = array_text.split(arrays)
    nulls = _equal_elements(elements, for_null[0], TEXT)
    return array_text.build(elements._replace(values=elements.values.with_nulls(nulls)))


def _equal_elements(elements: Elements, values: Vector, type: SqlType) -> np.ndarray:
    """Which elements are not distinct from their array's row of `values`."""
    own, count = elements.values, len(elements.values)
    if not count:
        return np.zeros(0, np.bool_)
    other = take_rows(values, elements.owners)
    is_null, other_is_null = (False if v.nulls is None else v.nulls for v in (own, other))
    return np.where(
        is_null | other_is_null, is_null & other_is_null, compare("=", own, other, type)
    )


def _search(site: Site, arrays: Vector, values: Vector) -> Vector:
    arrays, type = spread(arrays, row_count(arrays, values)), site.call.args[0].type
    elements = _flat(elements_of(arrays, type), site)
    is_equal = _equal_elements(elements, values, type.element)
    if site.name == "array_remove":
        return arrays_of(elements.where(~is_equal), type).with_nulls(arrays.nulls)
    found, firsts = np.append(np.flatnonzero(is_equal), len(is_equal)), elements.firsts
    first_found = found[found.searchsorted(firsts[:-1])]
    return Vector(first_found - firsts[:-1] + 1, first_found >= firsts[1:])


def _drop_repeats(site: Site, arrays: Vector) -> Vector:
    """Of sorted arrays."""
    elements = elements_of(arrays, site.type)
    values, owners = elements.values, elements.owners
    if len(values) < 2:
        return arrays
    pairs = Elements(np.arange(len(values)), values.take(slice(1, None)), {})
    repeats = _equal_elements(pairs, values.take(slice(0, -1)), site.type.element)
    kept = np.append(True, ~repeats | (owners[1:] != owners[:-1]))
    return arrays_of(elements.where(kept), site.type)


def _containment(site: Site, left: Vector, right: Vector) -> Vector:
    """Whether all, or for && any, of the elements on the right are on the left. A NULL is not."""
    count, type = row_count(left, right), site.call.args[0].type
    if len(left) == 1 < count and site.name == "arrayoverlap":
        left, right = right, left
    hay, needles = elements_of(left, type), elements_of(spread(right, count), type)
    found = np.zeros(len(needles.values), np.bool_)
    if len(hay.values) and len(needles.values):
        both = concat([hay.values, needles.values])
        keys = Grouper([type.element]).add([both]).astype(np.int64)
        if len(left) > 1:
            keys += np.concatenate([hay.owners, needles.owners]).astype(np.int64) * len(keys)
        present = np.sort(keys[: len(hay.values)])
        wanted = keys[len(hay.values) :]
        found = present.take(present.searchsorted(wanted), mode="clip") == wanted
        found &= True if needles.values.nulls is None else ~needles.values.nulls
    if site.name == "arrayoverlap":
        return Vector(needles.count_where(found) > 0)
    return Vector(needles.count_where(~found) == 0)


FUNCTIONS: dict[str, Implementation] = {
    "array_item": _array_item,
    "array_of_items": _array_of_items,
    "cardinality": lambda site, arrays: Vector(array_text.count_elements(arrays)),
    "array_length": _array_length,
    "array_ndims": _array_ndims,
    "element": _element,
    "subscript": _element,
    "slice": _slice,
    "array_to_string": _array_to_string,
    "string_to_array": _string_to_array,
    "characters_to_array": _string_to_array,
    "array_position": _search,
    "array_remove": _search,
    "drop_repeats": _drop_repeats,
    "arraycontains": _containment,
    "arrayoverlap": _containment,
    "relabel": lambda site, text: text,  # already in the form of the result's type
}
