"""A table's indexes, constraints and triggers, as clients know them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.plan.objects import Check, UserType
from mppsim.plan.tables import ForeignKey, Relation, Table, TableColumn, Trigger, UniqueKey
from mppsim.sql.row_expressions import parse_expression
from mppsim.values.identifiers import qualified

# What is stored without an oid gets one from here up, above those of relations.
DERIVED_OIDS = 2**30
_PARTS_PER_TABLE = 1024
ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
CONSTRAINT_KINDS = {"p": "PRIMARY KEY", "u": "UNIQUE", "c": "CHECK", "f": "FOREIGN KEY"}

_T = TypeVar("_T")


class Index(NamedTuple):
    oid: int
    schema: str
    name: str
    table: Table
    method: str
    elements: Sequence[str]  # names of columns, and expressions
    where: str | None
    comment: str | None
    key: UniqueKey | None = None

    @property
    def positions(self) -> list[int | None]:
        """Of each element's column; None for an expression."""
        known = {qualified(column.name): at for at, column in enumerate(self.table.columns)}
        return [known.get(element) for element in self.elements]

    def definition(self, table: str) -> str:
        pairs = zip(self.elements, self.positions, strict=True)
        listed = ", ".join(
            f"({text})" if at is None and not parse_expression(text).HasField("func_call") else text
            for text, at in pairs
        )
        head = f"CREATE {'UNIQUE ' * bool(self.key)}INDEX {qualified(self.name)} ON {table}"
        where = f" WHERE {self.where}" if self.where else ""
        return f"{head} USING {self.method} ({listed}){_nulls_clause(self.key)}{where}"


class Constraint(NamedTuple):
    oid: int  # a key's index has the same
    owner: Table | UserType
    part: UniqueKey | Check | ForeignKey

    @property
    def letter(self) -> str:
        if isinstance(self.part, UniqueKey):
            return "p" if self.part.primary else "u"
        return "c" if isinstance(self.part, Check) else "f"

    @property
    def columns(self) -> Sequence[str]:
        if isinstance(self.owner, UserType):
            return []
        if isinstance(self.part, UniqueKey):
            return [self.owner.columns[at].name for at in self.part.columns]
        if isinstance(self.part, ForeignKey):
            return self.part.columns
        references = postgast.find_nodes(parse_expression(self.part.sql), pg.ColumnRef)
        return list(dict.fromkeys(reference.fields[-1].string.sval for reference in references))

    def definition(self, shown: Callable[[int], str]) -> str:
        """`shown` gives the name of a table."""
        part, kind = self.part, CONSTRAINT_KINDS[self.letter]
        if isinstance(part, UniqueKey):
            return f"{kind}{_nulls_clause(part)} {name_list(self.columns)}"
        if isinstance(part, Check):
            sql = _with_value_keyword(part.sql) if isinstance(self.owner, UserType) else part.sql
            marks = " NO INHERIT" * (not part.is_inherited) + " NOT VALID" * (not part.is_valid)
            return f"{kind} ({sql}){marks}"
        events = {"UPDATE": part.on_update, "DELETE": part.on_delete}
        actions = "".join(f" ON {event} {ACTIONS[it]}" for event, it in events.items() if it != "a")
        target = shown(part.table) + name_list(part.referenced)
        return f"{kind} {name_list(part.columns)} REFERENCES {target}{actions}"


def indexes_of(table: Table) -> Iterator[Index]:
    for oid, key in _numbered(table, table.unique_keys):
        elements = [*(qualified(table.columns[at].name) for at in key.columns), *key.expressions]
        yield Index(
            oid, table.schema, key.name, table, "btree", elements, key.where, key.comment, key
        )
    for oid, it in _numbered(table, table.indexes, after=len(table.unique_keys)):
        yield Index(oid, table.schema, it.name, table, it.method, it.elements, it.where, it.comment)


def constraints_of(table: Table) -> Iterator[Constraint]:
    stored: list[UniqueKey | Check | ForeignKey]
    stored = [*table.unique_keys, *table.checks, *table.foreign_keys]
    for oid, part in _numbered(table, stored):
        if not isinstance(part, UniqueKey) or part.is_constraint:
            yield Constraint(oid, table, part)


def checks_of(domain: UserType) -> Iterator[Constraint]:
    return (Constraint(oid, domain, check) for oid, check in _numbered(domain, domain.checks))


def triggers_of(table: Table) -> Iterator[tuple[int, Trigger]]:
    return _numbered(table, table.triggers)


def referenced_key(key: ForeignKey, table: Table) -> Index | None:
    """The unique index of `table` on the columns that a foreign key refers to, if it has one."""
    wanted = set(map(qualified, key.referenced))
    return next((i for i in indexes_of(table) if i.key and set(i.elements) == wanted), None)


def declared_columns(relation: Relation) -> list[TableColumn]:
    """A partition is stored in its parent's order."""
    order = relation.column_order if isinstance(relation, Table) else ()
    return [relation.columns[at] for at in order] or list(relation.columns)


def column_numbers(table: Table, names: Iterable[str]) -> list[int]:
    numbers = {column.name: number for number, column in enumerate(declared_columns(table), 1)}
    return [numbers[name] for name in names]


def name_list(names: Iterable[str]) -> str:
    return f"({', '.join(map(qualified, names))})"


def _numbered(
    owner: Table | UserType, stored: Iterable[_T], after: int = 0
) -> Iterator[tuple[int, _T]]:
    for number, part in enumerate(stored, after):
        yield DERIVED_OIDS + (owner.oid * _PARTS_PER_TABLE + number) % DERIVED_OIDS, part


def _nulls_clause(key: UniqueKey | None) -> str:
    return " NULLS NOT DISTINCT" if key and not key.nulls_are_distinct else ""


def _with_value_keyword(sql: str) -> str:
    return re.sub(r"""('[^']*'|"[^"]*")|\bvalue\b""", lambda found: found[1] or "VALUE", sql)
