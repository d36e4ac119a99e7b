"""Running the workload on a server, in a schema that is removed afterwards."""

import json
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import msgspec
import psycopg
from msgspec.structs import replace

from mppsim.bench.harness.server import Server
from mppsim.calibration import workload
from mppsim.calibration.scoring import Case
from mppsim.calibration.workload import Query
from mppsim.cluster.driver import open_connection, quote_text, sql_errors
from mppsim.errors import SqlError, SqlState
from mppsim.prediction.target import target_of
from mppsim.prediction.work import Operator, Work
from mppsim.prices.engines import engine_of
from mppsim.server_plans import read_plans
from mppsim.settings import Settings

_ROWS_PER_SEGMENT, _MOST_ROWS = 2_000_000, 2_000_000_000
_TRIAL_SHARE = 40  # the trial load is so many times smaller than the real one
_LOADING_SECONDS = 15  # for the largest table; a pass over the queries takes several times that
_REPEATING_SECONDS, _MOST_PASSES = 200, 3  # no pass is begun that would end later
_LAST_SECONDS = 270
_MPPSIM_MODELS = ("anser.", "netem.link", "statement_mem")  # settings that its predictions read


@dataclass
class Run:
    query: Query
    case: Case | None = None
    times: list[float] = field(default_factory=list)  # ms
    failure: str = ""

    def timed_case(self) -> Case | None:
        return self.case and self.case._replace(ms=statistics.median_low(self.times))


def engine_name(server: Server) -> str:
    """The built-in engine that it is most like."""
    return "mppsim" if server.is_mppsim else "cloudberry" if server.segments else "postgres"


def measure(server: Server, rows: int | None, settings: Settings) -> list[Run]:
    """`settings` describe the cluster. Without `rows`, the tables are as large as time allows."""
    with server.scratch_schema("calibrate") as schema, open_connection(server.dsn) as connection:
        session = _Session(server, connection, schema, settings)
        rows = rows or session.affordable_rows()
        print(f"Making tables of up to {rows:,} rows in the schema {schema}.", flush=True)
        session.load(rows)
        runs = [Run(query) for query in workload.queries(engine_of(engine_name(server)), rows)]
        for number in range(_MOST_PASSES):
            print(f"Timing {len(runs)} queries, pass {number + 1}.", flush=True)
            began = session.seconds
            for run in runs:
                session.time(run)
            if 2 * session.seconds - began > _REPEATING_SECONDS:
                break
        return runs


def _with_random_keys(operator: Operator) -> Operator:
    """The workload's keys come in random order, whereas `read_plans` assumes some locality."""
    return replace(operator, scattered=1.0, inputs=tuple(map(_with_random_keys, operator.inputs)))


class _Session:
    def __init__(
        self, server: Server, connection: psycopg.Connection[Any], schema: str, settings: Settings
    ) -> None:
        self._server, self._connection, self._schema = server, connection, schema
        self._began = time.monotonic()
        self._known = {name for (name,) in self._sql("SELECT name FROM pg_settings")}
        self._settings = Settings({"target.engine": engine_name(server)} | settings.changed)
        self._sql(f"CREATE SCHEMA {schema}")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def affordable_rows(self) -> int:
        wanted = min(_ROWS_PER_SEGMENT * (self._server.segments or 1), _MOST_ROWS)
        trial = wanted // _TRIAL_SHARE
        for rows in (workload.FEWEST_ROWS, trial):  # the first warms the server up
            began = self.seconds
            self._change(*workload.numbers(rows), workload.tables(rows)[0])
            seconds = self.seconds - began
            self._change("DROP TABLE seeds, numbers, visits")
        affordable = round(trial * _LOADING_SECONDS / seconds, -4)
        return max(min(wanted, int(affordable)), workload.FEWEST_ROWS)

    def load(self, rows: int) -> None:
        self._change(*workload.numbers(rows), *workload.tables(rows), "DROP TABLE seeds, numbers")
        listed = "SELECT tablename FROM pg_tables WHERE schemaname = " + quote_text(self._schema)
        for (table,) in self._sql(listed):
            self._change(f"VACUUM ANALYZE {table}")

    def time(self, run: Run) -> None:
        """A query that the server refuses, or that there is no time for, is left out."""
        if run.failure:
            return
        try:
            self._use(run.query.settings)
            case = run.case or (self._counted(run.query) if self._server.is_mppsim else None)
            explained = self._explain(run.query.sql)
            run.case = case or self._read(run.query, explained)
            run.times.append(explained["Execution Time"])
        except SqlError as error:
            if self._connection.broken:
                raise
            run.failure = error.message

    def _read(self, query: Query, explained: Any) -> Case:
        (plan,) = read_plans(json.dumps(explained))
        hosts = min(self._server.hosts, plan.segments)
        defaults = {"target.hosts": hosts} if plan.segments > 1 else {}
        target = plan.target(Settings(defaults | self._settings.changed))
        work = plan.as_given(target)
        work = replace(work, steps=tuple(map(_with_random_keys, work.steps)))
        return Case(query.name, work, target, 0)

    def _counted(self, query: Query) -> Case:
        """mppsim knows its types and statistics, so it counts more than its plans show."""
        shown = dict(self._sql("SELECT name, setting FROM pg_settings"))
        own = {name: value for name, value in shown.items() if name.startswith(_MPPSIM_MODELS)}
        self._sql("SET target.engine = mppsim")
        work = msgspec.convert(self._explain(query.sql)["Prediction"]["work"], Work)
        self._sql("SET target.engine = ''")
        settings = Settings(Settings().set_all(own).changed | self._settings.changed)
        target = target_of(settings, self._server.segments or 1, self._server.hosts)
        return Case(query.name, work, target, 0)

    def _explain(self, sql: str) -> Any:
        # Timing each node would make a row several times dearer.
        [([explained],)] = self._sql(f"EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) {sql}")
        return explained

    def _change(self, *statements: str) -> None:
        for statement in statements:
            self._use({})
            self._sql(statement)

    def _use(self, settings: dict[str, str]) -> None:
        """The server's own settings, these, and a timeout at the end of the time allowed."""
        left_ms = round(1000 * (_LAST_SECONDS - self.seconds))
        if left_ms <= 0:
            raise SqlError(SqlState.QUERY_CANCELED, "the time for the calibration is up")
        own = {"search_path": self._schema, "statement_timeout": str(left_ms), "target.engine": ""}
        known = ((name, value) for name, value in (settings | own).items() if name in self._known)
        self._sql("; ".join(["RESET ALL", *(f"SET {n} = {quote_text(v)}" for n, v in known)]))

    def _sql(self, text: str) -> list[Any]:
        with sql_errors():
            cursor = self._connection.execute(text)
            return cursor.fetchall() if cursor.description else []
