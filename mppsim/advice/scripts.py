"""The queries of a file of SQL, as subjects that run on a cluster.

The whole file is one transaction, which is rolled back. Each prediction has a savepoint in it,
which undoes its settings and contains its failure.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from postgast import pg_query_pb2 as pg

from mppsim.advice.subject import DEFAULT_ENGINE, AsGiven, Estimate
from mppsim.bench.harness.predictions import explain, predict, prediction_in
from mppsim.bench.harness.session import apply_settings
from mppsim.bench.harness.trials import Assignments
from mppsim.bench.report.figures import duration
from mppsim.bench.workloads.sql_files import Statement, blamed_on, is_query
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, invalid_parameter
from mppsim.settings import SETTINGS, find_setting
from mppsim.sql.tokens import CLOSE, OPEN, scan

_BEGINS = (pg.TRANS_STMT_BEGIN, pg.TRANS_STMT_START)
_NAMES_A_SETTING = (pg.VAR_SET_VALUE, pg.VAR_SET_DEFAULT, pg.VAR_SET_CURRENT, pg.VAR_RESET)
_OUR_PREFIXES = tuple({name[: name.index(".") + 1] for name in SETTINGS if "." in name})


class Query:
    """A `Subject`. Its connection must be in a transaction."""

    is_plan = False

    def __init__(self, connection: Connection, line: int, sql: str, settings: Assignments) -> None:
        self.name, self.sql = f"line {line}", sql
        self.line: int | None = line
        self._connection = connection
        has_engine = connection.sql("SHOW target.engine")[0][0].as_py()
        self._settings = {**({} if has_engine else {"target.engine": DEFAULT_ENGINE}), **settings}

    @property
    def reads_a_table(self) -> bool:
        with _trying(self._connection, self._settings):
            return "Target" in explain(self._connection, self.sql)

    def setting(self, name: str) -> str:
        return self._shown[name]

    def as_given(self) -> AsGiven:
        with _trying(self._connection, self._settings):
            found = explain(self._connection, self.sql, analyze=True)
        ms = found["Execution Time"]
        measurement = f"Measured here, on mppsim: {duration(ms)}, in one run that may be cold."
        return AsGiven(Estimate(prediction_in(found)), ms, measurement)

    def predict(self, *layers: Assignments) -> Estimate:
        with _trying(self._connection, self._settings, *layers):
            if prediction := predict(self._connection, self.sql):
                return Estimate(prediction)
        raise invalid_parameter("under these settings it reads no table of the cluster")

    @cached_property
    def _shown(self) -> dict[str, str]:
        with _trying(self._connection, self._settings):
            names, values, _ = self._connection.sql("SHOW ALL").to_pydict().values()
        return dict(zip(names, values, strict=True))


def rolled_back(connection: Connection) -> AbstractContextManager[None]:
    return _undone(connection, "BEGIN", "ROLLBACK")


@contextmanager
def _trying(connection: Connection, *layers: Assignments) -> Iterator[None]:
    with _undone(connection, "SAVEPOINT mppsim_try", "ROLLBACK TO mppsim_try; RELEASE mppsim_try"):
        for settings in layers:
            apply_settings(connection, settings)
        yield


@contextmanager
def _undone(connection: Connection, begin: str, undo: str) -> Iterator[None]:
    connection.sql(begin)
    try:
        yield
    except SqlError:
        with suppress(SqlError):  # a lost connection would hide the first error
            connection.sql(undo)
        raise
    connection.sql(undo)


def queries_of(
    connection: Connection,
    path: Path,
    statements: Sequence[Statement],
    settings: Assignments,
    varied: Iterable[Assignments],
    notify: Callable[[str], None],
) -> Iterator[Query]:
    """Each is good until the next is asked for. The other statements run once, in their turn."""
    has_predicted = has_written = is_in_block = False
    with rolled_back(connection):
        for own in (settings, *varied):
            with _trying(connection, own):  # a bad value stops it before any work
                pass
        # The target is for the queries alone.
        apply_settings(connection, {k: v for k, v in settings.items() if k != "target.engine"})
        for statement in statements:
            node, line, query = statement.node, statement.line, None
            with blamed_on(path, line), activity(f"Running line {line}"):
                if sql := query_in(statement):
                    query = Query(connection, line, sql, settings)
                    if not query.reads_a_table:
                        notify(f"line {line} reads no table of the cluster, so it is not predicted")
                        connection.sql(f"EXPLAIN ANALYZE {sql}")  # it may change a setting
                        query = None
                elif node.HasField("transaction_stmt"):
                    is_in_block = _control_transaction(connection, statement, is_in_block)
                elif node.HasField("copy_stmt") and not node.copy_stmt.is_from:
                    notify(f"line {line} is skipped: COPY TO could not be undone")
                elif name := _foreign_setting(node.variable_set_stmt):
                    notify(f'line {line} is skipped: mppsim has no setting "{name}"')
                else:
                    connection.sql(statement.text)
                    has_written |= not node.HasField("variable_set_stmt")
            if query:
                has_predicted = True
                yield query
    if has_written:
        notify("the file's other statements ran once and were rolled back; no table has changed")
    if not has_predicted:
        raise invalid_parameter(f'no query in "{path}" reads a table of the cluster')


def query_in(statement: Statement) -> str:
    """Its text if it is a query, without any EXPLAIN in front. Otherwise empty."""
    node = statement.node.explain_stmt
    if not is_query(node.query):
        return statement.text if statement.is_query else ""
    tokens = scan(statement.text)
    kinds = [token.kind for token in tokens]
    in_brackets = node.options and kinds[1] == OPEN
    first = 1 + (kinds.index(CLOSE) if in_brackets else len(node.options))
    return statement.text.encode()[tokens[first].start :].decode()


def _foreign_setting(command: pg.VariableSetStmt) -> str:
    """Its name if only another server has it. An unknown one with a prefix of ours is misspelt."""
    name = command.name.lower()
    if command.kind not in _NAMES_A_SETTING or name in SETTINGS:
        return ""
    if name.startswith(_OUR_PREFIXES):
        find_setting(name)  # raises
    return name


def _control_transaction(connection: Connection, statement: Statement, is_in_block: bool) -> bool:
    """The file's own transactions become savepoints. Returns whether one is open."""
    kind = statement.node.transaction_stmt.kind
    if kind in _BEGINS:
        if not is_in_block:
            connection.sql("SAVEPOINT mppsim_block")
        return True
    if kind not in (pg.TRANS_STMT_COMMIT, pg.TRANS_STMT_ROLLBACK):
        connection.sql(statement.text)
        return is_in_block
    if is_in_block and kind == pg.TRANS_STMT_ROLLBACK:
        connection.sql("ROLLBACK TO mppsim_block")
    return False
