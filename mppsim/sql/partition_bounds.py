"""What the bounds of partitions mean: their order, and which partition takes a row."""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from mppsim.columns.types import BIGINT, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.build import only_if
from mppsim.plan.expressions import (
    FALSE,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    conjunction,
    is_known,
    predicate,
)
from mppsim.plan.row_rules import PartitionLevel
from mppsim.plan.tables import Bound, Table
from mppsim.sql.building import connect
from mppsim.sql.context import Context
from mppsim.sql.row_expressions import bind_stored, by_position
from mppsim.values.calendar import DAY
from mppsim.values.literals import parse_literal

LOWEST, HIGHEST, NULL = "MINVALUE", "MAXVALUE", "NULL"
_NO_PARTITION = Constant(0, BIGINT)
_CACHED = 2**16


def key_of(table: Table, context: Context) -> list[Expression]:
    assert table.partitioning is not None
    if reason := table.partitioning.refusal:
        message = f'cannot find the partition of a row of "{table.name}": {reason}'
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
    read = by_position(table)
    return [
        context.typed(bind_stored(sql, table, read, context)) for sql in table.partitioning.keys
    ]


def bound_of(table: Table) -> Bound:
    assert table.bound is not None
    return table.bound


@lru_cache(maxsize=_CACHED)
def constant(literal: str, type: SqlType) -> Constant:
    text = literal[1:-1].replace("''", "'")
    if literal == NULL or type.is_text:
        return Constant(None if literal == NULL else text, type)
    return Constant(parse_literal(text, type.kind, "UTC"), type.plain)


@lru_cache(maxsize=_CACHED)
def rank(literals: tuple[str, ...], types: tuple[SqlType, ...]) -> tuple[Any, ...]:
    """Sorts as the values do."""
    if not literals or literals[0] in (LOWEST, NULL):
        return (0,)
    if literals[0] == HIGHEST:
        return (2,)
    type = types[0]
    value: Any = constant(literals[0], type).value
    if type.named:
        value = type.named.labels.index(value)
    elif type.kind is Kind.NUMERIC:
        value = Decimal(value)
    elif type.kind is Kind.INTERVAL:
        value = (30 * value[0] + value[1]) * DAY + value[2]
    return (1, value != value, value, *rank(literals[1:], types[1:]))  # NaN is the highest float


def _reaches(key: Sequence[Expression], literals: Sequence[str]) -> Expression:
    """Whether the key is at or above one end of a range."""
    if not literals or literals[0] in (LOWEST, HIGHEST):
        return FALSE if literals and literals[0] == HIGHEST else TRUE
    pair, rest = (key[0], constant(literals[0], key[0].type)), _reaches(key[1:], literals[1:])
    if rest in (TRUE, FALSE):
        return predicate(">=" if rest == TRUE else ">", *pair)
    return predicate("or", predicate(">", *pair), conjunction([predicate("=", *pair), rest]))


def holds(bound: Bound, key: Sequence[Expression], siblings: Sequence[Table] = ()) -> Expression:
    """True for the rows within the bound. Only a default partition needs its `siblings`."""
    if bound.modulus:
        remainder = Call("partition_remainder", (Constant(bound.modulus, BIGINT), *key), BIGINT)
        return predicate("=", remainder, Constant(bound.remainder, BIGINT))
    if bound.lower:
        present = [is_known(part) for part in key]
        below = predicate("not", _reaches(key, bound.upper))
        return conjunction([*present, _reaches(key, bound.lower), below])
    if bound.values:
        values = [constant(value, key[0].type) for value in bound.values if value != NULL]
        tests: list[Expression] = [predicate("in", key[0], *values)] if values else []
        return connect("or", tests + [predicate("is_null", key[0])] * (NULL in bound.values))
    others = [holds(bound_of(each), key) for each in siblings if not bound_of(each).is_default]
    return predicate("not", predicate("coalesce", connect("or", others or [FALSE]), FALSE))


def route(table: Table, context: Context) -> Expression:
    """The oid of the leaf that takes a row which is written to `table`, or 0."""
    definitions, within = context.definitions, []
    for child, parent in zip(line := definitions.ancestry(table), line[1:], strict=False):
        if not _is_taken_on_trust(parent, context):
            siblings = definitions.children(parent)
            within.append(holds(bound_of(child), key_of(parent, context), siblings))
    leaf = _leaf_below(table, context)
    return Call("case", (conjunction(within), leaf, _NO_PARTITION), BIGINT) if within else leaf


def _is_taken_on_trust(parent: Table, context: Context) -> bool:
    """Whether a dump's rows stay in the partitions that it names. No scan relies on these bounds.

    Ranges of text were ordered by the source's collation, which may not be ours.
    """
    if not (context.is_restoring and parent.partitioning):
        return False
    if parent.partitioning.refusal:
        return True
    is_range = parent.partitioning.strategy == "RANGE"
    return is_range and any(part.type.is_string for part in key_of(parent, context))


def _leaf_below(table: Table, context: Context) -> Expression:
    """A binary search finds the only partition that may take the row, and tests its bound."""
    if table.partitioning is None:
        return Constant(table.oid, BIGINT)
    key = key_of(table, context)
    starts: list[tuple[tuple[str, ...], Expression]] = []
    unordered: list[Expression] = []
    fallback: Expression = _NO_PARTITION
    for child in context.definitions.children(table):
        bound, leaf = bound_of(child), _leaf_below(child, context)
        if bound.is_default:
            fallback = leaf
        elif bound.lower:
            starts.append((bound.lower, only_if(holds(bound, key), leaf)))
        elif bound.modulus or NULL in bound.values:
            unordered.append(only_if(holds(bound, key), leaf))
        else:
            starts += [((v,), only_if(holds(Bound((v,)), key), leaf)) for v in bound.values]
    types = tuple(part.type for part in key)
    starts.sort(key=lambda start: rank(start[0], types))

    def search(low: int, high: int) -> Expression:
        if high - low == 1:
            return starts[low][1]
        middle = (low + high) // 2
        is_above = _reaches(key, starts[middle][0])
        return Call("case", (is_above, search(middle, high), search(low, middle)), BIGINT)

    searched = [search(0, len(starts))] if starts else []
    return Call("coalesce", (*searched, *unordered, fallback), BIGINT)


def levels(table: Table, context: Context) -> tuple[PartitionLevel, ...]:
    """What lets a scan of the table skip list and hash partitions."""
    definitions, found = context.definitions, []
    for parent in definitions.family(table):
        if (how := parent.partitioning) is None or how.refusal or how.strategy == "RANGE":
            continue
        column, *more = key_of(parent, context)
        children = [each for each in definitions.children(parent) if not bound_of(each).is_default]
        if more or not children or not isinstance(column, Column):
            continue
        modulus = max(bound_of(child).modulus for child in children)
        values, leaves = [], []
        for child in children:
            bound = bound_of(child)
            own = [constant(value, column.type).value for value in bound.values]
            own += range(bound.remainder, modulus, bound.modulus or 1)
            values += own
            leaves += [tuple(leaf.oid for leaf in definitions.leaves(child))] * len(own)
        found.append(PartitionLevel(column.id, modulus or None, tuple(values), tuple(leaves)))
    return tuple(found)
