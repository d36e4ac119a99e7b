"""The changes of one statement to the definitions, collected while it is bound."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, TypeVar

from msgspec.structs import replace

from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import Definition
from mppsim.plan.expressions import Expression
from mppsim.plan.objects import Check, SchemaObject, name_of
from mppsim.plan.row_rules import RowCheck
from mppsim.plan.tables import ForeignKey, Index, Relation, Table, Trigger, UniqueKey
from mppsim.sql.context import Context
from mppsim.sql.statements import Define

_LONGEST_NAME = 63
D = TypeVar("D", bound=Definition)
New = TypeVar("New", bound=SchemaObject)
R = TypeVar("R", bound=Relation)

# A part is anything with a name of its own that belongs to a table.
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

    def new_object(self, kind: type[New], schema: str, name: str) -> New:
        return kind(self.new_oid(), schema, name, self.names.session_for(schema))

    def put(self, definition: D) -> D:
        self._put[definition.oid] = definition
        if isinstance(definition, SchemaObject):
            self.names.drafted[name_of(definition)] = definition
        return definition

    def latest(self, definition: D) -> D:
        return self._put.get(definition.oid, definition)  # type: ignore[return-value]

    def family(self, table: Table) -> list[Table]:
        return [self.latest(each) for each in self.definitions.family(table)]

    def parents(self, table: Table) -> list[Table]:
        """The table that it is a partition of, or those that it inherits from."""
        oids = [table.parent] if table.parent else table.inherits
        return [self.latest(self.definitions.get(oid, Table)) for oid in oids]

    def verify(self, table: Table, violated: Expression, state: SqlState, message: str) -> None:
        """Have the statement fail if `violated` is true of a row that the table has."""
        self._verified.append((table.oid, RowCheck(violated, state, message)))

    def statement(self, tag: str, **more: Any) -> Define:
        put = tuple(each for oid, each in self._put.items() if oid not in self.dropped)
        return Define(tag, put, frozenset(self.dropped), tuple(self._verified), self.moved, **more)


def unused_name(words: Iterable[str], suffix: str, is_taken: Callable[[str], bool]) -> str:
    stem = "_".join(words).encode()
    endings = (f"_{suffix}{number or ''}" for number in count())
    names = (stem[: _LONGEST_NAME - len(end)].decode(errors="ignore") + end for end in endings)
    return next(name for name in names if not is_taken(name))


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


def new_part_name(table: Table, suffix: str, columns: Iterable[str] = ()) -> str:
    """What PostgreSQL calls a constraint or an index that has no name, such as sale_id_key."""
    taken = {part.name for part in parts_of(table)}
    return unused_name([table.name, *columns], suffix, lambda name: name in taken)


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


def with_column(table: R, position: int, **changes: Any) -> R:
    columns = list(table.columns)
    columns[position] = replace(columns[position], **changes)
    return replace(table, columns=tuple(columns))
