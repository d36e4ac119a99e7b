"""How a table's rows are spread over the segments, by Cloudberry's rules."""

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import Distribution, Policy, Table
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.syntax import error_at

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


def default_distribution(table: Table, context: Context) -> Distribution:
    """By the columns that all unique keys share, or else by the first column."""
    if table.unique_keys:
        keys = sorted(table.unique_keys, key=lambda key: not key.primary)
        shared = tuple(at for at in keys[0].columns if all(at in key.columns for key in keys))
        if not shared:
            raise SqlError(
                SqlState.INVALID_TABLE_DEFINITION,
                "UNIQUE or PRIMARY KEY definitions are incompatible with each other",
                hint="Give them a column in common, or use DISTRIBUTED REPLICATED.",
            )
        return Distribution(Policy.HASH, shared)
    if not table.columns:
        return Distribution(Policy.RANDOM)
    context.notify(
        "Table doesn't have 'DISTRIBUTED BY' clause -- Using column named "
        f"'{table.columns[0].name}' as the Apache Cloudberry data distribution key for this table.",
        _HINT,
    )
    return Distribution(Policy.HASH, (0,))


def check_keys(table: Table) -> None:
    """Each segment enforces a key alone, so rows that agree on it must lie together."""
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
