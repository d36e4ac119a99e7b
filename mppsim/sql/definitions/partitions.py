"""Making partitions, in PostgreSQL's syntax and in Greenplum's; attaching and detaching them."""

import time
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import INTEGER, INTERVAL, TEXT, TIME_KINDS, Kind, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.executor.expressions import evaluate_constant
from mppsim.plan.expressions import Constant, Expression
from mppsim.plan.functions import is_volatile
from mppsim.plan.interrupts import check_interrupt
from mppsim.plan.tables import TEMPORARY_SCHEMA, Bound, Partitioning, Table, TableColumn
from mppsim.settings import Settings
from mppsim.sql.changes import assigned
from mppsim.sql.classic_partitions import ListedLevel, ListedPartition
from mppsim.sql.context import Context
from mppsim.sql.definitions.constraints import row_sql
from mppsim.sql.definitions.draft import Draft, new_part_name
from mppsim.sql.parse import parse
from mppsim.sql.partition_bounds import (
    HIGHEST,
    LOWEST,
    NULL,
    bound_of,
    constant,
    holds,
    key_of,
    rank,
)
from mppsim.sql.row_expressions import bind_over, expression_sql, parse_expression
from mppsim.sql.syntax import bare_name
from mppsim.values.identifiers import qualified

_MOST_PARTITIONS = 32767  # of one table
_LARGEST_MODULUS = 2**20
# Besides strings, integers and times:
_HASHED_KINDS = {Kind.BOOLEAN, Kind.NUMERIC, Kind.UUID, Kind.ENUM}


class _Environment(NamedTuple):
    settings: Settings
    parameters: dict[int, Any]
    now: int

    def check_interrupt(self) -> None:
        check_interrupt()


def _invalid(message: str, state: SqlState = SqlState.INVALID_OBJECT_DEFINITION) -> SqlError:
    return SqlError(state, message)


def partitioned(table: Table, node: pg.PartitionSpec, draft: Draft) -> Table:
    strategy = pg.PartitionStrategy.Name(node.strategy).rpartition("_")[2]
    keys = tuple(
        row_sql(table, parse_expression(qualified(e.name)) if e.name else e.expr, draft, "")
        for e in (item.partition_elem for item in node.part_params)
    )
    if strategy == "LIST" and len(keys) > 1:
        raise _invalid('cannot use "list" partition strategy with more than one column')
    table = replace(table, partitioning=Partitioning(strategy, keys))
    effect = f'table "{table.name}" refuses new rows, except those of a dump'
    with draft.context.unless_restoring(effect) as attempt:
        for part in key_of(table, draft.context):
            _check_key(part, strategy)
    return replace(table, partitioning=Partitioning(strategy, keys, attempt.refusal))


def _check_key(part: Expression, strategy: str) -> None:
    type = part.type
    if is_volatile(part):
        raise _invalid("functions in partition key expression must be marked IMMUTABLE")
    is_hashed = type.is_string or type.is_ordinal or type.kind in _HASHED_KINDS
    is_ordered = type.sorts_as_text or not type.is_text or type.kind is Kind.ENUM
    if not (is_hashed if strategy == "HASH" else is_ordered and type.is_comparable):
        raise unsupported(f"a {strategy.lower()} partition key of type {type}")


def _value(node: pg.Node, context: Context) -> Expression:
    return bind_over(node, [], lambda _: Constant(None, TEXT), context)


def _literal(value: Expression, type: SqlType, context: Context) -> str:
    value = assigned(value, TableColumn("partition key", type), context)
    text = evaluate_constant(
        context.coerce(value, TEXT, "explicit"),
        _Environment(context.settings, {}, time.time_ns() // 1000),
    )
    return NULL if text is None else "'" + str(text).replace("'", "''") + "'"


def _unbounded(node: pg.Node) -> str | None:
    """MINVALUE or MAXVALUE."""
    return word if (word := (bare_name(node) or "").upper()) in (LOWEST, HIGHEST) else None


def _range_end(
    nodes: Sequence[pg.Node], key: Sequence[Expression], context: Context
) -> tuple[str, ...]:
    if len(nodes) != len(key):
        message = "a range bound must specify exactly one value per partitioning column"
        raise _invalid(message, SqlState.INVALID_TABLE_DEFINITION)
    literals = tuple(
        _unbounded(node) or _literal(_value(node, context), part.type, context)
        for node, part in zip(nodes, key, strict=True)
    )
    if NULL in literals:
        raise _invalid("cannot specify NULL in range bound")
    return literals


def _list_bound(nodes: Sequence[pg.Node], key: Sequence[Expression], context: Context) -> Bound:
    literals = (_literal(_value(node, context), key[0].type, context) for node in nodes)
    return Bound(tuple(dict.fromkeys(literals)))


def stated_bound(parent: Table, node: pg.PartitionBoundSpec, context: Context) -> Bound:
    if parent.partitioning is None:
        raise _invalid(f'table "{parent.name}" is not partitioned')
    if parent.partitioning.refusal:
        lists = (node.listdatums, node.lowerdatums, node.upperdatums)
        values, lower, upper = (tuple(map(expression_sql, each)) for each in lists)
        return Bound(values, lower, upper, node.modulus, node.remainder)
    key, strategy = key_of(parent, context), parent.partitioning.strategy
    if node.is_default and strategy != "HASH":
        return Bound()
    if node.is_default or node.strategy != strategy[0].lower():
        message = f"invalid bound specification for a {strategy.lower()} partition"
        raise _invalid(message, SqlState.INVALID_TABLE_DEFINITION)
    if strategy == "LIST":
        return _list_bound(node.listdatums, key, context)
    if strategy == "RANGE":
        lower, upper = (
            _range_end(end, key, context) for end in (node.lowerdatums, node.upperdatums)
        )
        return Bound(lower=lower, upper=upper)
    if not 0 <= node.remainder < node.modulus <= _LARGEST_MODULUS:
        message = (
            f"a hash partition needs a remainder below its modulus, of 1 to {_LARGEST_MODULUS}"
        )
        raise _invalid(message, SqlState.INVALID_TABLE_DEFINITION)
    return Bound(modulus=node.modulus, remainder=node.remainder)


def _check_no_overlap(partitions: Sequence[Table], key: Sequence[Expression]) -> None:
    """Refuse bounds that are empty or overlap. Each bound becomes some closed-open spans."""
    if len(partitions) > _MOST_PARTITIONS:
        message = f"a table can have at most {_MOST_PARTITIONS} partitions"
        raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
    types, spans = tuple(part.type for part in key), []
    moduli = sorted({bound_of(each).modulus for each in partitions} - {0})
    if any(larger % smaller for smaller, larger in pairwise(moduli)):
        raise _invalid("every hash partition modulus must be a factor of the next larger modulus")
    for number, each in enumerate(partitions):
        bound = bound_of(each)
        if bound.lower:
            spans.append((rank(bound.lower, types), rank(bound.upper, types), number))
            if spans[-1][0] >= spans[-1][1]:
                raise _invalid(f'empty range bound specified for partition "{each.name}"')
            continue
        points = [rank((value,), types) for value in bound.values] or [(-1,)]
        if bound.modulus:
            points = [(at,) for at in range(bound.remainder, moduli[-1], bound.modulus)]
        spans += [(point, (*point, 0), number) for point in dict.fromkeys(points)]
    for (_, end, one), (start, _, other) in pairwise(sorted(spans)):
        if start < end:
            old, new = (partitions[number].name for number in sorted((one, other)))
            raise _invalid(f'partition "{new}" would overlap partition "{old}"')


def blank_partition(parent: Table, table: Table, bound: Bound) -> Table:
    """A new table with what a partition takes from its parent."""
    return replace(
        table,
        columns=tuple(replace(c, sequence=None, comment=None) for c in parent.columns),
        column_order=parent.column_order,
        distribution=parent.distribution,
        checks=tuple(replace(check, comment=None) for check in parent.checks),
        parent=parent.oid,
        bound=bound,
    )


def admit(parent: Table, partition: Table, draft: Draft) -> None:
    """Check that a new partition fits among the others."""
    if (parent.schema == TEMPORARY_SCHEMA) != (partition.schema == TEMPORARY_SCHEMA):
        message = "a table and its partitions must all be temporary, or none of them"
        raise _invalid(message, SqlState.WRONG_OBJECT_TYPE)
    if parent.partitioning and parent.partitioning.refusal:
        return
    key, siblings = key_of(parent, draft.context), draft.definitions.children(parent)
    _check_no_overlap([*siblings, partition], key)
    for default in (each for each in siblings if bound_of(each).is_default):
        message = (
            f'updated partition constraint for default partition "{default.name}" '
            "would be violated by some row"
        )
        draft.verify(default, holds(bound_of(partition), key), SqlState.CHECK_VIOLATION, message)


def attach(parent: Table, table: Table, node: pg.PartitionBoundSpec, draft: Draft) -> None:
    bound, definitions = stated_bound(parent, node, draft.context), draft.definitions
    if definitions.root(parent.oid) == table.oid:
        raise _invalid("circular inheritance not allowed", SqlState.DUPLICATE_TABLE)
    has_heirs = table.partitioning is None and definitions.children(table)
    if table.parent or table.inherits or table.query or has_heirs:
        message = f'"{table.name}" is already a partition, or is not a plain table'
        raise _invalid(message, SqlState.WRONG_OBJECT_TYPE)
    check_like_parent(table, parent)
    if len(table.columns) > len(parent.columns):
        message = f'table "{table.name}" contains a column not found in parent "{parent.name}"'
        raise _invalid(message, SqlState.DATATYPE_MISMATCH)
    for each in definitions.family(table):
        draft.put(_laid_out_like(each, parent))
    admit(parent, draft.put(replace(draft.latest(table), parent=parent.oid, bound=bound)), draft)
    draft.moved = table


def check_like_parent(table: Table, parent: Table) -> None:
    own, problems = {column.name: column for column in table.columns}, []
    for wanted in parent.columns:
        if (column := own.get(wanted.name)) is None:
            problems.append(f'is missing column "{wanted.name}"')
        elif (column.type, column.domain) != (wanted.type, wanted.domain):
            problems.append(f'has different type for column "{wanted.name}"')
        elif wanted.not_null and not column.not_null:
            problems.append(f'must have column "{wanted.name}" marked NOT NULL')
    checks = {(check.name, check.sql) for check in table.checks}
    for check in parent.checks:
        if check.is_inherited and (check.name, check.sql) not in checks:
            problems.append(f'is missing constraint "{check.name}"')
    if problems:
        raise _invalid(f'child table "{table.name}" {problems[0]}', SqlState.DATATYPE_MISMATCH)


def _laid_out_like(table: Table, parent: Table) -> Table:
    """The table with its columns stored in the parent's order, though not shown so."""
    wanted = {column.name: at for at, column in enumerate(parent.columns)}
    moved = [wanted[column.name] for column in table.columns]
    order = tuple(moved[at] for at in table.declared_positions)
    columns = sorted(table.columns, key=lambda column: wanted[column.name])
    for at, model in enumerate(parent.columns):
        if model.identity and not columns[at].default:
            columns[at] = replace(columns[at], default=model.default, identity=model.identity)
    keys = (replace(k, columns=tuple(moved[at] for at in k.columns)) for k in table.unique_keys)
    return replace(
        table,
        columns=tuple(columns),
        column_order=() if list(order) == sorted(order) else order,
        unique_keys=tuple(keys),
        distribution=parent.distribution,
    )


def detach(parent: Table, table: Table, draft: Draft) -> None:
    if table.parent != parent.oid:
        message = f'relation "{table.name}" is not a partition of relation "{parent.name}"'
        raise _invalid(message, SqlState.UNDEFINED_TABLE)
    new = replace(table, parent=None, bound=None)
    for key in (key for each in draft.definitions.ancestry(parent) for key in each.unique_keys):
        if not any(own.rule == key.rule for own in new.unique_keys):
            name = new_part_name(new, "pkey" if key.primary else "key")
            new = replace(new, unique_keys=(*new.unique_keys, replace(key, name=name)))
    draft.put(new)
    draft.moved = table


def with_listed_partitions(
    table: Table,
    levels: Sequence[ListedLevel],
    draft: Draft,
    listed: Sequence[ListedPartition] = (),
    depth: int = 1,
) -> Table:
    """Greenplum's syntax. The partitions, and theirs, go into the draft."""
    if not levels:
        if listed:
            raise _invalid(
                "subpartitions need a SUBPARTITION BY", SqlState.INVALID_TABLE_DEFINITION
            )
        return table
    level, context = levels[0], draft.context
    keys = [_combined_key(level.keys)] if level.strategy == "list" else level.keys
    clause = f"CREATE TABLE t () PARTITION BY {level.strategy} ({', '.join(keys)})"
    with context.elsewhere(context.names):
        spec = parse(clause)[0].node.create_stmt.partspec
        if not spec.part_params:  # PostgreSQL's grammar refused the keys, so `parse` blanked them
            raise _invalid(f"invalid partition key ({', '.join(keys)})", SqlState.SYNTAX_ERROR)
        table = partitioned(table, spec, draft)
        key, listed = key_of(table, context), listed or level.template
        found = list(_listed_bounds(listed, level.strategy, key, context))
    numbers, partitions = count(1 + any(each.is_default for each in listed)), []
    for each, suffix, bound in found:
        number = 1 if each.is_default else next(numbers)
        name = f"{table.name}_{depth}_prt_{f'{each.name}{suffix}' if each.name else number}"
        name = name if suffix else each.table_name or name
        name = name.encode()[:63].decode(errors="ignore")
        new = Table(draft.new_oid(), table.schema, name, (), table.distribution)
        new = blank_partition(table, new, bound)
        new = with_listed_partitions(new, levels[1:], draft, each.partitions, depth + 1)
        partitions.append(new)
    _check_no_overlap(partitions, key)
    for partition in partitions:
        draft.put(partition)
    return table


def _combined_key(parts: Sequence[str]) -> str:
    """Greenplum 6 can list the values of several columns. They are compared as one text."""
    texts = ", ".join(f"({part})::text" for part in parts)
    return parts[0] if len(parts) == 1 else f"(ARRAY[{texts}]::text)"


def _listed_bounds(
    listed: Sequence[ListedPartition], strategy: str, key: Sequence[Expression], context: Context
) -> Iterator[tuple[ListedPartition, str, Bound]]:
    """Each partition's bound, with what ends its name if EVERY makes several."""

    def end_of(texts: Sequence[str], is_after: bool) -> tuple[str, ...]:
        return _range_end(list(map(parse_expression, texts)), key, context) + (HIGHEST,) * is_after

    upper: tuple[str, ...] = (LOWEST,)
    for at, each in enumerate(listed):
        if each.is_default and strategy != "hash":
            yield each, "", Bound()
        elif strategy != ("list" if each.values else "range"):
            message = f"invalid boundary specification for {strategy.upper()} partition"
            raise _invalid(message, SqlState.INVALID_TABLE_DEFINITION)
        elif each.values:
            rows = (parse_expression(value).row_expr.args for value in each.values)
            texts = (
                _combined_key(list(map(expression_sql, row)) or [value])
                for row, value in zip(rows, each.values, strict=True)
            )
            yield each, "", _list_bound(list(map(parse_expression, texts)), key, context)
        else:
            lower = end_of(each.start, not each.includes_start) if each.start else upper
            if each.end:
                upper = end_of(each.end, each.includes_end)
            else:
                later = (end_of(o.start, not o.includes_start) for o in listed[at + 1 :] if o.start)
                upper = next(later, (HIGHEST,))
            ends = [lower, *_steps(each, lower, upper, key, context), upper]
            for number, (low, high) in enumerate(pairwise(ends), 1):
                yield each, f"_{number}" * (len(ends) > 2), Bound(lower=low, upper=high)


def _steps(
    listed: ListedPartition,
    lower: tuple[str, ...],
    upper: tuple[str, ...],
    key: Sequence[Expression],
    context: Context,
) -> Iterator[tuple[str, ...]]:
    """Where EVERY divides a range."""
    if not listed.every:
        return
    if not (listed.start and listed.end and len(key) == len(listed.every) == 1):
        raise _invalid("EVERY needs START, END and one column", SqlState.INVALID_TABLE_DEFINITION)
    type, step = key[0].type, _value(parse_expression(listed.every[0]), context)
    if step.type.kind is Kind.UNKNOWN:
        step = context.coerce(step, INTERVAL if type.kind in TIME_KINDS else type)
    last = rank(lower[:1], (type,))
    for number in range(1, _MOST_PARTITIONS + 1):
        distance = context.call("*", step, Constant(number, INTEGER))
        end = (_literal(context.call("+", constant(lower[0], type), distance), type, context),)
        if (place := rank(end, (type,))) >= rank(upper[:1], (type,)):
            return
        if place <= last:
            raise _invalid("EVERY parameter too small", SqlState.INVALID_PARAMETER_VALUE)
        last = place
        yield end
