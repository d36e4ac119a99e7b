"""What a session keeps by name: cursors and prepared statements."""

from mppsim.dispatcher.running.cursors import Cursor
from mppsim.dispatcher.running.result import Prepared
from mppsim.errors import SqlError, SqlState


class Cursors(dict[str, Cursor]):
    def __missing__(self, name: str) -> Cursor:
        raise SqlError(SqlState.INVALID_CURSOR_NAME, f'cursor "{name}" does not exist')

    def close(self, name: str | None) -> str:
        for each in [name] if name else list(self):
            self[each].rows.close()
            del self[each]
        return "CLOSE CURSOR" if name else "CLOSE CURSOR ALL"

    def end_transaction(self, commit: bool) -> None:
        """Only a cursor WITH HOLD outlives its transaction, and only if that commits."""
        for name, cursor in list(self.items()):
            if cursor.declaration.hold and (commit or cursor.committed):
                cursor.committed = True
            else:
                del self[name]


class PreparedStatements(dict[str, Prepared | None]):
    """None stands for an empty query."""

    def __missing__(self, name: str) -> None:
        raise _no_such_statement(name)

    def check_is_new(self, name: str) -> None:
        if name and name in self:
            message = f'prepared statement "{name}" already exists'
            raise SqlError(SqlState.DUPLICATE_PREPARED_STATEMENT, message)

    def deallocate(self, name: str | None) -> str:
        if name and name not in self:
            raise _no_such_statement(name)
        for each in [name] if name else list(filter(None, self)):
            del self[each]
        return "DEALLOCATE" if name else "DEALLOCATE ALL"


def _no_such_statement(name: str) -> SqlError:
    message = f'prepared statement "{name}" does not exist'
    return SqlError(SqlState.INVALID_SQL_STATEMENT_NAME, message)
