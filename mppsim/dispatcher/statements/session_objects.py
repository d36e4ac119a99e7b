"""Making and using what a session keeps by name: cursors and prepared statements."""

from typing import TYPE_CHECKING

from mppsim.dispatcher.running.planning import PlanningEnvironment
from mppsim.dispatcher.statements.cursors import Cursor, fetched
from mppsim.dispatcher.statements.result import Outcome, Prepared
from mppsim.errors import SqlError, SqlState
from mppsim.executor.expressions import evaluate_constant
from mppsim.plan.nodes import Parameters
from mppsim.sql import statements as s
from mppsim.sql.reusable import arguments_for, explained

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session


def cursor_named(session: "Session", name: str) -> Cursor:
    if name not in session.cursors:
        raise SqlError(SqlState.INVALID_CURSOR_NAME, f'cursor "{name}" does not exist')
    return session.cursors[name]


def statement_named(session: "Session", name: str) -> Prepared | None:
    if name not in session.statements:
        message = f'prepared statement "{name}" does not exist'
        raise SqlError(SqlState.INVALID_SQL_STATEMENT_NAME, message)
    return session.statements[name]


def check_statement_is_new(session: "Session", name: str) -> None:
    if name and name in session.statements:
        message = f'prepared statement "{name}" already exists'
        raise SqlError(SqlState.DUPLICATE_PREPARED_STATEMENT, message)


def executed(session: "Session", statement: s.Execute) -> Prepared:
    """What EXECUTE or EXPLAIN EXECUTE runs."""
    prepared = statement_named(session, statement.name)
    if prepared is None or isinstance(prepared.statement, s.Execute | s.CopyFrom | s.CopyTo):
        message = f'prepared statement "{statement.name}" cannot be run by EXECUTE'
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
    if statement.explain is None:
        return prepared
    return session.prepare(explained(prepared.parsed, statement.explain), prepared.parameter_types)


def perform(session: "Session", prepared: Prepared, parameters: Parameters) -> Outcome:
    match statement := prepared.statement:
        case s.DeclareCursor():
            _declare(session, prepared, statement, parameters)
            return "DECLARE CURSOR"
        case s.Fetch(name):
            cursor = cursor_named(session, name)
            if not statement.is_move:
                prepared.check_columns(cursor.rows.result.columns)
            return (yield from fetched(cursor, statement))
        case s.CloseCursor(name):
            for each in [name] if name else list(session.cursors):
                cursor_named(session, each).rows.close()
                del session.cursors[each]
            return "CLOSE CURSOR" if name else "CLOSE CURSOR ALL"
        case s.Prepare(name, parsed, types):
            check_statement_is_new(session, name)
            session.statements[name] = session.prepare(parsed, types)
            return "PREPARE"
        case s.Deallocate(name):
            for each in [name] if name else list(filter(None, session.statements)):
                statement_named(session, each)
                del session.statements[each]
            return "DEALLOCATE" if name else "DEALLOCATE ALL"
    assert isinstance(statement, s.Execute)
    target = executed(session, statement)
    prepared.check_columns(target.columns)
    environment = PlanningEnvironment(parameters, session.settings, session.transaction.now)
    arguments = arguments_for(statement, target.parameter_types)
    result = session.execute(target, [evaluate_constant(arg, environment) for arg in arguments])
    try:
        yield from result.batches
    finally:
        result.close()
    return result.tag


def end_cursors(session: "Session", commit: bool) -> None:
    """Only a cursor WITH HOLD outlives its transaction, and only if that commits."""
    for name, cursor in list(session.cursors.items()):
        if cursor.declaration.hold and (commit or cursor.committed):
            cursor.committed = True
        else:
            del session.cursors[name]


def _declare(
    session: "Session", prepared: Prepared, statement: s.DeclareCursor, parameters: Parameters
) -> None:
    if not (statement.hold or session.transaction.explicit):
        message = "DECLARE CURSOR can only be used in transaction blocks"
        raise SqlError(SqlState.NO_ACTIVE_SQL_TRANSACTION, message)
    if statement.name in session.cursors:
        raise SqlError(SqlState.DUPLICATE_CURSOR, f'cursor "{statement.name}" already exists')
    query = session.prepare(statement.query, prepared.parameter_types)
    rows = session.pause(query, list(parameters.values()))
    if statement.hold or statement.scroll:
        rows.finish()
    session.cursors[statement.name] = Cursor(statement, prepared.parsed.text, rows)
