"""The options of tables and columns, as in WITH (...), SET (...) and RESET (...)."""

from collections.abc import Callable, Mapping, Sequence
from math import nan
from typing import TypeVar

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.plan.tables import Table, TableColumn
from mppsim.settings.parsers import boolean
from mppsim.sql.commands import option_value
from mppsim.sql.context import Context

_MAX_COUNT = 10**15
Owner = TypeVar("Owner", Table, TableColumn)


def _count(text: str) -> int:
    try:
        number = float(text)
    except ValueError:
        number = nan
    if not (0 <= number <= _MAX_COUNT and number.is_integer()):
        raise ValueError(f"It must be a whole number from 0 to {_MAX_COUNT:.0e}.")
    return int(number)


# Each is a field of the same name, with how to read a value and what RESET restores.
_OPTIONS: Mapping[type, Mapping[str, tuple[Callable[[str], object], object]]] = {
    Table: {"target_rows": (_count, None), "stand_in": (boolean, False)},
    TableColumn: {"target_distinct": (_count, None)},
}


def with_options(
    owner: Owner, options: Sequence[pg.Node], context: Context, reset: bool = False
) -> Owner:
    """Other systems' options are accepted, and have no effect."""
    for option in (item.def_elem for item in options):
        if option.defname not in _OPTIONS[type(owner)]:
            if any(option.defname in known for known in _OPTIONS.values()):
                kind = "table" if isinstance(owner, Table) else "column"
                raise invalid_parameter(f'"{option.defname}" is not an option of a {kind}')
            context.notify_no_effect("WITH (storage options)")
            continue
        read, initial = _OPTIONS[type(owner)][option.defname]
        text = str(option_value(option))
        try:
            owner = replace(owner, **{option.defname: initial if reset else read(text)})
        except ValueError as error:
            message = f'invalid value for option "{option.defname}": {text}'
            raise SqlError(SqlState.INVALID_PARAMETER_VALUE, message, detail=str(error)) from None
    return owner
