"""The changes of one statement to the definitions, collected while it is bound."""

from collections.abc import Container, Iterable
from itertools import count
from typing import Any, TypeVar

from msgspec.structs import replace

from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import Definition
from mppsim.plan.expressions import Expression
from mppsim.plan.objects import Check, SchemaObject, name_of
from mppsim.plan.row_rules import RowCheck
from mppsim.plan.tables import ForeignKey, Index, Table, Trigger, UniqueKey
from mppsim.sql.context import Context
from mppsim.sql.statements import Define

_LONGEST_NAME = 63
D = TypeVar("D", bound=Definition)

Part = UniqueKey | Check | ForeignKey | Index | Trigger
_FIELDS = {
    UniqueKey: "unique_keys",
    Check: "checks",
    ForeignKey: "foreign_keys",
    Index: "indexes",
    Trigger: "triggers",
}


class Draft:
    def __init__(self, context: Context) -> None:
        self.context, self.names, self.definitions = context, context.names, context.definitions
        self.dropped: set[int] = set()
        self.moved: Table | None = None
        self._put: dict[int, Definition] = {}
        self._verified: list[tuple[int, RowCheck]] = []

    def new_oid(self) -> int:
        return next(self.definitions.unused_oids)

    def put(self, definition: D) -> D:
        self._put[definition.oid] = definition
        if isinstance(definition, SchemaObject):
            self.names.drafted[name_of(definition)] = definition
        return definition

    def latest(self, definition: D) -> D:
        return self._put.get(definition.oid, definition)  # type: ignore[return-value]

    def family(self, table: Table) -> list[Table]:
        return [self.latest(each) for each in self.definitions.family(table)]

    def verify(self, table: Table, violated: Expression, state: SqlState, message: str) -> None:
        """Have the statement fail if `violated` is true of a row that the table has."""
        self._verified.append((table.oid, RowCheck(violated, state, message)))

    def statement(self, tag: str, **more: Any) -> Define:
        put = tuple(each for oid, each in self._put.items() if oid not in self.dropped)
        return Define(tag, put, frozenset(self.dropped), tuple(self._verified), self.moved, **more)


def unused_name(words: Iterable[str], suffix: str, taken: Container[str]) -> str:
    stem = "_".join(words).encode()
    endings = (f"_{suffix}{number or ''}" for number in count())
    names = (stem[: _LONGEST_NAME - len(end)].decode(errors="ignore") + end for end in endings)
    return next(name for name in names if name not in taken)


def is_kind(part: Part, kind: str) -> bool:
    """`kind` is constraint, index, trigger or rule. A key may be both of the first two."""
    match part:
        case UniqueKey():
            return kind == "index" or (kind == "constraint" and part.is_constraint)
        case Trigger():
            return part.kind.endswith(kind)
    return kind == ("index" if isinstance(part, Index) else "constraint")


def parts_of(table: Table) -> list[Part]:
    return [part for field in _FIELDS.values() for part in getattr(table, field)]


def part_names(table: Table) -> set[str]:
    return {part.name for part in parts_of(table)}


def find_part(table: Table, kind: str, name: str) -> Part | None:
    return next((p for p in parts_of(table) if p.name == name and is_kind(p, kind)), None)


def no_such_part(table: Table, kind: str, name: str) -> SqlError:
    message = f'{kind} "{name}" of relation "{table.name}" does not exist'
    return SqlError(SqlState.UNDEFINED_OBJECT, message)


def with_part(table: Table, part: Part) -> Table:
    for kind in ("index", "constraint", "trigger", "rule"):
        if is_kind(part, kind) and find_part(table, kind, part.name):
            if kind == "index":
                raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{part.name}" already exists')
            message = f'{kind} "{part.name}" for relation "{table.name}" already exists'
            raise SqlError(SqlState.DUPLICATE_OBJECT, message)
    field = _FIELDS[type(part)]
    return replace(table, **{field: (*getattr(table, field), part)})


def with_part_replaced(table: Table, old: Part, new: Part | None) -> Table:
    field = _FIELDS[type(old)]
    parts = (new if part == old else part for part in getattr(table, field))
    return replace(table, **{field: tuple(filter(None, parts))})


def with_column(table: Table, position: int, **changes: Any) -> Table:
    columns = list(table.columns)
    columns[position] = replace(columns[position], **changes)
    return replace(table, columns=tuple(columns))
