"""What each kind of statement does, returns and must lock."""

from itertools import repeat

from mppsim.columns.types import TEXT, Kind, SqlType
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.locks import Lock, LockMode
from mppsim.dispatcher.running.job import Job
from mppsim.dispatcher.running.result import Outcome, Prepared
from mppsim.dispatcher.statements import definitions, writes
from mppsim.dispatcher.statements.explaining import explained
from mppsim.dispatcher.statements.runner import Runner
from mppsim.dispatcher.statements.writes import CopyInput
from mppsim.dispatcher.system_catalog import as_vectors
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.nodes import Parameters
from mppsim.plan.query import Change, Query
from mppsim.plan.tables import NO_ORIGIN, ResultColumn, TableColumn
from mppsim.settings import SETTINGS, Settings, find_setting
from mppsim.sql import statements as s


def result_columns(statement: s.Statement) -> tuple[TableColumn, ...] | None:
    match statement:
        case s.Select(query, names, origins):
            parts = zip(names, query.columns, origins or repeat(NO_ORIGIN), strict=False)
            return tuple(ResultColumn(name, it.type, origin=origin) for name, it, origin in parts)
        case s.CopyTo(select):
            return result_columns(select)
        case s.Explain():
            return (TableColumn("QUERY PLAN", SqlType(Kind.JSON) if statement.json else TEXT),)
        case s.Show(None):
            return tuple(TableColumn(name, TEXT) for name in ("name", "setting", "description"))
        case s.Show(str(name)):
            return (TableColumn(find_setting(name).name, TEXT),)
    return None


def locks_for(statement: s.Statement, database: Database) -> list[Lock]:
    match statement:
        case s.Explain(inner, analyze=True):
            return locks_for(inner, database)
        case s.Modify(Query(change=Change(table, deletes=True))):
            root = database.definitions.root(table.oid)
            return [Lock(root, LockMode.REWRITE), Lock(root, LockMode.MERGE)]
        case s.Modify(Query(change=Change(table))) | s.CopyFrom(table):
            return [Lock(database.definitions.root(table.oid), LockMode.APPEND)]
        case s.CreateTable(table):
            return definitions.locks_for(s.Define("", (table,)), database)
        case s.Define():
            return definitions.locks_for(statement, database)
    return []


def perform(
    runner: Runner,
    prepared: Prepared,
    parameters: Parameters,
    loaded: CopyInput,
    defaults: Settings,
) -> Outcome:
    """`defaults` are what RESET returns to."""
    statement, database = prepared.statement, prepared.database
    match statement:
        case s.Select(query) | s.CopyTo(s.Select(query)):
            rows = 0
            job = _cached_job(runner, prepared, query, parameters)
            job.exports = isinstance(statement, s.CopyTo)
            for vectors in runner.run(job):
                if not vectors:
                    raise unsupported("a result without columns")
                rows += len(vectors[0])
                yield vectors
            return f"{'COPY' if isinstance(statement, s.CopyTo) else 'SELECT'} {rows}"
        case s.Explain():
            lines = _explain(runner, statement, database, parameters)
            yield as_vectors([[line] for line in lines], prepared.columns or ())
            return "EXPLAIN"
        case s.Show(name):
            yield as_vectors(_shown(runner.transaction.settings, name), prepared.columns or ())
            return "SHOW"
        case s.Set():
            return _set(runner, statement, defaults)
        case s.Attach(source):
            oids, check = runner.transaction.catalog.oids, runner.dispatcher.interrupts.check
            runner.dispatcher.attachments.attach(source, oids, check)
            return "ATTACH"
        case s.Detach(name):
            runner.dispatcher.attachments.detach(name)
            return "DETACH"
        case s.NoEffect(tag):
            return tag
        case s.Analyze():
            return writes.analyze(runner, statement, database)
    runner.transaction.check_is_writable()
    match statement:
        case s.Modify(query):
            return writes.modify(runner, query, database, parameters).tag
        case s.CopyFrom():
            return writes.load(runner, statement, database, loaded)
        case s.CreateTable():
            written = definitions.create_table(runner, statement, parameters)
            return f"SELECT {written.rows}" if written else statement.tag
        case s.CreateSchema():
            return definitions.create_schema(runner, statement, database)
    assert isinstance(statement, s.Define)
    return definitions.define(runner, statement, database)


def _cached_job(runner: Runner, prepared: Prepared, query: Query, parameters: Parameters) -> Job:
    if not runner.transaction.settings.enable_plan_cache:
        return runner.plan(query, prepared.database, parameters)
    values = tuple(parameters.values())
    if values in prepared.plans:
        return Job(prepared.plans[values], prepared.database, parameters)
    if prepared.plans:  # it has run with other values
        prepared.generic = prepared.generic or runner.plan(query, prepared.database, {}).ready
        if prepared.generic.suits_any_values:
            return Job(prepared.generic, prepared.database, parameters)
    job = runner.plan(query, prepared.database, parameters)
    prepared.plans = {values: job.ready}
    return job


def _explain(
    runner: Runner, options: s.Explain, database: Database, parameters: Parameters
) -> list[str]:
    statement = options.statement
    if statement.query is None:
        raise unsupported("EXPLAIN of a statement without a query")
    if not options.analyze:
        job = runner.plan(statement.query, database, parameters)
    elif isinstance(statement, s.Select):
        job = runner.plan(statement.query, database, parameters)
        job.timed = True
        for _ in runner.run(job):
            pass
    else:
        runner.transaction.check_is_writable()
        if isinstance(statement, s.Modify):
            job = writes.modify(runner, statement.query, database, parameters, timed=True).job
        elif written := definitions.create_table(runner, statement, parameters, timed=True):
            job = written.job
        else:
            return []
    return explained(job, options, runner.dispatcher)


def _shown(settings: Settings, name: str | None) -> list[list[str]]:
    if name is not None:
        return [[settings.show(name)]]
    return [
        [setting.name, settings.show(key), setting.description]
        for key, setting in sorted(SETTINGS.items())
    ]


def _set(runner: Runner, statement: s.Set, defaults: Settings) -> str:
    transaction = runner.transaction
    if statement.local and not transaction.explicit:
        runner.notify("SET LOCAL can only be used in transaction blocks", "WARNING")
    if statement.name is None:
        is_read_only = transaction.settings.transaction_read_only
        transaction.settings = transaction.lasting_settings = defaults
        if is_read_only:
            transaction.set("transaction_read_only", "on")
        return statement.tag
    value = defaults.show(statement.name) if statement.value is None else statement.value
    transaction.set(statement.name, value, statement.local)
    return statement.tag


def control_transaction(runner: Runner, statement: s.Transaction) -> str:
    """BEGIN and savepoints. It is the session that ends a transaction."""
    transaction, action = runner.transaction, statement.action
    if transaction.failed and action != "ROLLBACK TO":
        raise transaction_is_aborted()
    if statement.savepoint is None:
        if transaction.explicit:
            runner.notify("there is already a transaction in progress", "WARNING")
        transaction.explicit = True
        if statement.read_only is not None:
            transaction.set("transaction_read_only", str(statement.read_only))
        return action
    if not transaction.explicit:
        message = f"{action} can only be used in transaction blocks"
        raise SqlError(SqlState.NO_ACTIVE_SQL_TRANSACTION, message)
    if action == "ROLLBACK TO":
        transaction.roll_back_to(statement.savepoint)
        return "ROLLBACK"
    (transaction.save if action == "SAVEPOINT" else transaction.release)(statement.savepoint)
    return action


def transaction_is_aborted() -> SqlError:
    return SqlError(
        SqlState.IN_FAILED_SQL_TRANSACTION,
        "current transaction is aborted, commands ignored until end of transaction block",
    )
