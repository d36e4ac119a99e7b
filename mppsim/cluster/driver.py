"""psycopg as our own clients use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from mppsim.errors import SqlError, SqlState

_STATES = {state.value: state for state in SqlState}  # other servers have more


def open_connection(dsn: str, **options: Any) -> psycopg.Connection[Any]:
    """A connection that sends each statement as it is given, with $1 for parameters."""
    with sql_errors():
        return psycopg.connect(
            dsn,
            autocommit=True,
            prepare_threshold=None,
            cursor_factory=psycopg.RawCursor,
            **options,
        )


@contextmanager
def sql_errors() -> Iterator[None]:
    """Raise psycopg's errors as the SqlError that the server raised."""
    try:
        yield
    except psycopg.Error as error:
        report = error.diag
        if report.sqlstate is None:
            lost = isinstance(error, psycopg.OperationalError)
            state = SqlState.CONNECTION_FAILURE if lost else SqlState.INVALID_PARAMETER_VALUE
            raise SqlError(state, str(error).strip()) from None
        raise SqlError(
            _STATES.get(report.sqlstate, SqlState.FDW_ERROR),
            report.message_primary or "",
            detail=report.message_detail,
            hint=report.message_hint,
            position=int(report.statement_position or 0) or None,
        ) from None


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
