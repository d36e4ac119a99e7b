"""Making a dump's tables on a cluster and filling them, in one transaction."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from postgast import pg_query_pb2 as pg

from mppsim.cluster.connection import Connection
from mppsim.cluster.driver import quote_text
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.plan.definitions import Definitions
from mppsim.plan.tables import Relation, Table
from mppsim.sql.parse import parse
from mppsim.stand_ins.binding import Script, read_definitions
from mppsim.stand_ins.dump import Dump, Statement
from mppsim.stand_ins.profiles import Join, TableProfile
from mppsim.stand_ins.queries import note_query
from mppsim.stand_ins.rows.generate import StandIn, stand_ins
from mppsim.stand_ins.statistics import Statistics, is_plain, name_of
from mppsim.values.identifiers import qualified

_REPEATED = (SqlState.DUPLICATE_SCHEMA, SqlState.DUPLICATE_OBJECT, SqlState.DUPLICATE_TABLE)
_NOT_OUR_SQL = (SqlState.FEATURE_NOT_SUPPORTED, SqlState.UNDEFINED_FUNCTION)
_NAMES_SHOWN = 5
_ELSEWHERE = "Drop it first, or use another data directory."


@dataclass
class Report:
    """It quotes no value of the statistics."""

    tables: list[tuple[str, int, int]] = field(default_factory=list)  # rows here, and on the target
    notices: list[str] = field(default_factory=list)
    search_path: str = "public"  # that finds all the tables


def import_dump(
    connection: Connection, dump: Dump, max_rows: int | None = None, seed: int = 0
) -> Report:
    """Earlier stand-ins of the same names are replaced. An error changes nothing."""
    connection.sql("BEGIN")
    try:
        report = _Import(connection, dump).run(max_rows, seed)
    except SqlError:
        with suppress(SqlError):  # a lost connection would hide the first error
            connection.sql("ROLLBACK")
        raise
    connection.sql("COMMIT")
    return report


class _Import:
    def __init__(self, connection: Connection, dump: Dump) -> None:
        self._connection, self._sql = connection, connection.sql
        self._dump = dump
        self._report = Report()
        self._before = read_definitions(connection)

    def run(self, max_rows: int | None, seed: int) -> Report:
        self._sql("SET LOCAL check_function_bodies = false")  # as every dump does
        with activity("Making the tables", "statements") as advance:
            for statement in self._dump.definitions:
                self._define(statement)
                advance(1)
        self._sql("RESET search_path")
        definitions = read_definitions(self._connection)
        self._check_nothing_is_lost(definitions)
        profiles = self._profiles(definitions)
        joins = self._joins(definitions, profiles)
        generated = stand_ins(list(profiles.values()), joins, max_rows, seed)
        for oid in profiles:
            table = definitions.get(oid, Table)
            with activity(f"Filling {name_of(table)}"):
                if oid not in self._before and not self._dump.is_distributed:
                    self._distribute_by_key(table)
                self._relax_constraints(
                    definitions.family(table) if table.partitioning else [table]
                )
                self._fill(table, next(generated))
        return self._report

    def _attempt(self, sql: str) -> SqlError | None:
        self._sql("SAVEPOINT attempt")
        try:
            self._sql(sql)
        except SqlError as error:
            self._sql("ROLLBACK TO attempt; RELEASE attempt")
            return error
        self._sql("RELEASE attempt")
        return None

    def _list(self, message: str, names: Iterable[object]) -> None:
        if listed := sorted(map(str, names)):
            more = len(listed) - _NAMES_SHOWN
            rest = f" and {more} more" if more > 0 else ""
            self._report.notices.append(f"{message}: {', '.join(listed[:_NAMES_SHOWN])}{rest}")

    def _leave_out(self, what: str, statement: Statement, error: SqlError) -> None:
        where = statement.place if statement.place.path else " ".join(statement.text.split()[:3])
        message = statement.blame(error).message
        self._report.notices.append(f"{what} is left out ({where}): {message}")

    def _define(self, statement: Statement) -> None:
        """Only a fault in a file's table stops the import. Most queries do without the rest."""
        if (error := self._attempt(statement.text)) is None:
            return
        node = parse(statement.text)[0].node
        is_table = node.HasField("create_stmt")
        name = node.create_stmt.relation if is_table else node.create_table_as_stmt.into.rel
        if name.relname and error.state is SqlState.DUPLICATE_TABLE:
            self._replace(name, statement, error)
        elif is_table and statement.place.path and error.state not in _NOT_OUR_SQL:
            raise statement.blame(error)
        elif error.state not in _REPEATED and "multiple primary keys" not in error.message:
            self._leave_out("a definition", statement, error)

    def _replace(self, name: pg.RangeVar, statement: Statement, error: SqlError) -> None:
        """Drop an earlier stand-in and define it anew. An existing empty table is kept, and so is
        one that an earlier file of this import defined."""
        written = qualified(*filter(None, (name.schemaname, name.relname)))
        oid = self._sql(f"SELECT to_regclass({quote_text(written)})::oid")[0][0].as_py()
        if oid not in self._before.relations:
            return
        root = self._before[self._before.root(oid)]
        if not isinstance(root, Table):
            error.hint = _ELSEWHERE
            raise statement.blame(error)
        self._check_has_no_real_rows(root)
        if root.stand_in:
            self._sql(f"DROP TABLE {_sql_name(root)} CASCADE")
            self._define(statement)

    def _check_has_no_real_rows(self, table: Table) -> None:
        if table.stand_in or table.oid not in self._before:
            return
        if self._sql(f"SELECT 1 FROM {_only(table)} LIMIT 1").num_rows:
            message = f'table "{name_of(table)}" has rows that are not stand-ins'
            raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, hint=_ELSEWHERE)

    def _check_nothing_is_lost(self, definitions: Definitions) -> None:
        """Dropping an earlier stand-in takes with it whatever was built on it."""
        names = set(map(name_of, definitions.relations.values()))
        for oid, each in self._before.relations.items():
            root = self._before[self._before.root(oid)]
            is_made_up = isinstance(root, Table) and root.stand_in
            is_made_again = name_of(each) in names and not isinstance(each, Table)
            if not (oid in definitions or is_made_up or is_made_again):
                message = f'{each.kind} "{name_of(each)}" depends on a stand-in that is replaced'
                raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message, hint=_ELSEWHERE)

    def _profiles(self, definitions: Definitions) -> dict[int, TableProfile]:
        """By oid, for the tables that are to be filled."""
        statistics = Statistics(self._dump, definitions)
        profiles, empty, guessed = {}, [], []
        for table in definitions.tables:
            if table.parent or table.query:
                continue
            rows, is_described = statistics.rows(table), statistics.describes(table)
            if is_described and not self._dump.row_counts:
                message = "the statistics do not say how many rows the tables have"
                raise invalid_parameter(message, "Add pg_class's relname and reltuples as CSV.")
            if rows:
                self._check_has_no_real_rows(table)
                profiles[table.oid] = statistics.profile(table)
                guessed += [] if is_described else [name_of(table)]
            elif table.oid not in self._before:
                empty.append(name_of(table))
        if not profiles:
            hint = "Import the schema together with the statistics of an analyzed database."
            raise invalid_parameter("there are no statistics for any table", hint)
        self._list("tables without a row count stay empty", empty)
        self._list("the values are guessed in tables without column statistics", guessed)
        self._list("statistics of what is not a table here are left out", statistics.unmatched)
        return profiles

    def _joins(self, definitions: Definitions, profiles: Mapping[int, TableProfile]) -> list[Join]:
        schemas = [definitions[oid].schema for oid in profiles]
        self._report.search_path = ",".join(map(qualified, dict.fromkeys([*schemas, "public"])))
        roots = {table.oid: definitions.root(table.oid) for table in definitions.tables}
        by_oid = {oid: profiles[root] for oid, root in roots.items() if root in profiles}
        joins = [
            Join(by_oid[table.oid].name, key.columns, by_oid[key.table].name, key.referenced)
            for table in definitions.tables
            for key in table.foreign_keys
            if table.oid in by_oid and key.table in by_oid
        ]
        joins += self._query_joins(definitions, by_oid)
        if not joins and len(profiles) > 1:
            notice = "no query or foreign key says which columns are joined; use --queries"
            self._report.notices.append(notice)
        columns = {(t.name, column.name) for t in profiles.values() for column in t.columns}
        return [
            join
            for join in joins
            if all((j.table, c) in columns for j in (join, join.reversed()) for c in j.columns)
        ]

    def _query_joins(
        self, definitions: Definitions, profiles: Mapping[int, TableProfile]
    ) -> Iterator[Join]:
        for statements, is_asked in self._dump.scripts:
            script = Script(definitions, self._report.search_path)
            for statement in statements:
                try:
                    if query := script.query_of(statement.text):
                        yield from note_query(query, script, script.settings, profiles)
                except SqlError as error:
                    if is_asked and error.state not in _NOT_OUR_SQL:
                        raise statement.blame(error) from None
                    self._leave_out("a query", statement, error)

    def _distribute_by_key(self, table: Table) -> None:
        """As Cloudberry would, but a dump adds the key only after it has made the table."""
        for key in table.unique_keys:
            if key.primary:
                names = ", ".join(qualified(table.columns[at].name) for at in key.columns)
                self._attempt(f"ALTER TABLE {_sql_name(table)} SET DISTRIBUTED BY ({names})")

    def _relax_constraints(self, family: Iterable[Table]) -> None:
        """Made-up values may fall between the partitions, or repeat a key that is computed."""
        for table in family:
            if table.partitioning:  # fails if there is a default already, or no need for one
                name = qualified(table.schema, f"other_stand_ins_{table.oid}")
                self._attempt(f"CREATE TABLE {name} PARTITION OF {_sql_name(table)} DEFAULT")
            for key in table.unique_keys:
                if not is_plain(key, table):
                    self._attempt(
                        f"ALTER TABLE {_sql_name(table)} DROP CONSTRAINT {qualified(key.name)}"
                        if key.is_constraint
                        else f"DROP INDEX {qualified(table.schema, key.name)}"
                    )

    def _fill(self, table: Table, stand_in: StandIn) -> None:
        profile = stand_in.profile
        options = [f"SET (stand_in = true, target_rows = {profile.rows})"] + [
            f"ALTER {qualified(c.name)} SET (target_distinct = {round(profile.distinct(c.name))})"
            for c in profile.columns
        ]
        self._sql(f"ALTER TABLE {_sql_name(table)} {', '.join(options)}")
        if table.stand_in:
            self._sql(f"DELETE FROM {_only(table)}")
        if stand_in.rows:
            self._connection.load(profile.name, stand_in.reader)
        self._report.tables.append((profile.name, stand_in.rows, profile.rows))


def _sql_name(relation: Relation) -> str:
    return qualified(relation.schema, relation.name)


def _only(table: Table) -> str:
    """With its partitions, but without the tables that inherit from it."""
    return _sql_name(table) if table.partitioning else f"ONLY {_sql_name(table)}"
