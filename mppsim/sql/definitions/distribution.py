"""How a table's rows are spread over the segments, by Cloudberry's rules."""

from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import Distribution, Policy, Table
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.names import column_position
from mppsim.sql.syntax import error_at

_NO_CLAUSE = "table doesn't have 'DISTRIBUTED BY' clause"
_HINT = (
    "The 'DISTRIBUTED BY' clause determines the distribution of data. Make sure column(s) chosen "
    "are the optimal data distribution key to minimize skew."
)


def stated_distribution(table: Table, clauses: Clauses) -> Distribution | None:
    if clauses.policy is None:
        return None
    names, positions = [column.name for column in table.columns], []
    for name, location in clauses.key:
        if name not in names:
            message = f"column \"{name}\" named in 'DISTRIBUTED BY' clause does not exist"
            raise error_at(location, SqlState.UNDEFINED_COLUMN, message)
        if names.index(name) in positions:
            message = "duplicate column in DISTRIBUTED BY clause"
            raise error_at(location, SqlState.DUPLICATE_COLUMN, message)
        positions.append(names.index(name))
    return Distribution(clauses.policy, tuple(positions))


def default_distribution(table: Table, model: Table | None, context: Context) -> Distribution:
    """By the columns that the unique keys share, else like the model, else by the first column."""
    usable = [at for at, column in enumerate(table.columns) if _is_hashable(column.type)]
    keys = sorted(table.unique_keys, key=lambda key: not key.primary)
    if model is not None and model.distribution.policy is not Policy.COORDINATOR:
        names = [model.columns[at].name for at in model.distribution.columns]
        positions = tuple(column_position(table, name) for name in names)
        source = "parent" if table.inherits else "LIKE"
        context.notify(f"{_NO_CLAUSE}, defaulting to distribution columns from {source} table")
        return Distribution(model.distribution.policy, positions)
    if first := [at for key in keys[:1] for at in key.columns if at in usable]:
        shared = [at for at in first if all(at in key.columns for key in keys)]
        return Distribution(Policy.HASH, tuple(shared or first))
    if not usable:
        return Distribution(Policy.RANDOM)
    context.notify(
        "Table doesn't have 'DISTRIBUTED BY' clause -- Using column named "
        f"'{table.columns[usable[0]].name}' as the Apache Cloudberry data distribution key for "
        "this table.",
        _HINT,
    )
    return Distribution(Policy.HASH, (usable[0],))


def _is_hashable(type: SqlType) -> bool:
    return type.is_comparable and not type.has_many_spellings


def check_keys(table: Table) -> None:
    """Cloudberry's rule for a stated distribution: there each segment enforces a key alone."""
    policy, placing = table.distribution.policy, set(table.distribution.columns)
    for key in table.unique_keys:
        kind = "PRIMARY KEY" if key.primary else "UNIQUE"
        if policy is Policy.RANDOM:
            message = f"{kind} and DISTRIBUTED RANDOMLY are incompatible"
            raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
        if not placing <= set(key.columns):
            raise SqlError(
                SqlState.INVALID_TABLE_DEFINITION,
                f"{kind} and DISTRIBUTED BY definitions are incompatible",
                hint=f"The DISTRIBUTED BY columns must be a subset of the {kind} columns.",
            )
