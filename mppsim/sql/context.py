"""What all parts of one statement share while it is bound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from mppsim.columns.types import NAME_KINDS, UNKNOWN, UNSTORED_KINDS, Kind, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import casts
from mppsim.plan.casts import CastContext
from mppsim.plan.expressions import Column, Expression, Parameter, walk
from mppsim.plan.functions import COMPARISONS, resolve_call
from mppsim.plan.nodes import Node, SetParameters, Share
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Catalog, Relation
from mppsim.settings import Settings
from mppsim.sql import objects
from mppsim.sql.names import Names
from mppsim.sql.statements import Notice

MAX_PARAMETERS = 65_535


@dataclass(slots=True)
class Rows:
    """A bound query. Its node returns exactly `columns`, which all differ."""

    node: Node
    columns: tuple[Column, ...]
    names: tuple[str, ...]
    # What each column holds for INSERT or UNION, which may yet give a literal or $n its type.
    untyped: Mapping[int, Expression] | None = None

    def values(self) -> list[Expression]:
        untyped = self.untyped or {}
        return [untyped.get(column.id, column) for column in self.columns]


@dataclass(frozen=True)
class Binders:
    """Queries and expressions contain each other, so each reaches the other through this."""

    expressions: Mapping[str, Callable[[Any, Any], Expression]]  # by kind of syntax node
    query: Callable[..., Rows]


class Context:
    def __init__(
        self,
        binders: Binders,
        catalog: Catalog,
        settings: Settings,
        parameter_types: Sequence[SqlType | None] = (),
    ) -> None:
        self.binders = binders
        self.names = Names.of(catalog, settings)
        self.ids = ColumnIds()
        self.parameter_types = [given or UNKNOWN for given in parameter_types]
        self.before: list[Share | SetParameters] = []
        self.relations: dict[int, Relation] = {}  # by oid: all that are used, through views too
        self.named: set[int] = set()  # those that the statement itself names
        self.notices: list[Notice] = []

    def use(self, relation: Relation) -> None:
        self.relations[relation.oid] = relation
        if self.names.only is None:
            self.named.add(relation.oid)

    def notify(self, message: str, hint: str | None = None) -> None:
        notice = Notice(message, hint=hint)
        if notice not in self.notices:
            self.notices.append(notice)

    def notify_no_effect(self, what: str) -> None:
        self.notify(f"{what} is accepted but has no effect")

    @contextmanager
    def elsewhere(self, names: Names) -> Iterator[None]:
        """Bind stored SQL, whose positions mean nothing in the statement's text."""
        own, self.names = self.names, names
        try:
            yield
        except SqlError as error:
            error.position = None
            raise
        finally:
            self.names = own

    def parameter(self, number: int) -> Parameter:
        if not 0 < number <= MAX_PARAMETERS:
            raise SqlError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${number}")
        self.parameter_types += [UNKNOWN] * (number - len(self.parameter_types))
        return Parameter(number, self.parameter_types[number - 1])

    def call(self, name: str, *args: Expression) -> Expression:
        if any(arg.type.kind in UNSTORED_KINDS for arg in args):
            args = self._comparable(name, args)
        result = resolve_call(name, args)
        self._learn(args, [result])
        return result

    def coerce(self, value: Expression, type: SqlType, how: CastContext = "implicit") -> Expression:
        if type.kind in NAME_KINDS and value.type != type:
            return objects.as_name(self.typed(value), type, self.names)
        if type.is_integer:
            value = objects.as_oid(value, self.names)
        if isinstance(value, Parameter) and value.type.kind is Kind.UNKNOWN:
            self._infer(value.id, type)
            value = self.parameter(value.id)
        return value if value.type == type else casts.coerce(value, type, how)

    def typed(self, value: Expression) -> Expression:
        """The value, as text if nothing has given it a type."""
        is_unknown = value.type.kind is Kind.UNKNOWN
        return self.coerce(value, SqlType(Kind.TEXT)) if is_unknown else value

    def unify(
        self, values: Sequence[Expression], construct: str
    ) -> tuple[list[Expression], SqlType]:
        """The values, converted to the type that CASE, UNION and the like give them; and it."""
        results, type = casts.unify(values, construct)
        self._learn(values, results)
        return results, type

    def require(
        self, value: Expression, type: SqlType, construct: str, how: CastContext = "assignment"
    ) -> Expression:
        """Convert the argument of a clause that takes only one type."""
        if not casts.can_coerce(value.type, type, how):
            message = f"argument of {construct} must be type {type}, not type {value.type.kind}"
            raise SqlError(SqlState.DATATYPE_MISMATCH, message)
        return self.coerce(value, type, how)

    def _comparable(self, name: str, args: tuple[Expression, ...]) -> tuple[Expression, ...]:
        """Names of objects compare as oids. Text says whether arrays are equal, but no more."""
        if name not in COMPARISONS and name not in ("greatest", "least"):
            return args
        args = tuple(objects.as_oid(arg, self.names) for arg in args)
        if len({arg.type.is_array for arg in args if arg.type != UNKNOWN}) > 1:
            raise casts.no_such_operator(name, args)
        for type in (arg.type for arg in args):
            has_many_spellings = type.kind in (Kind.JSON, Kind.NUMERIC_ARRAY)
            if has_many_spellings or (type.is_array and name not in ("=", "<>")):
                raise unsupported(f"{name} on type {type}")
        return args

    def _learn(self, given: Sequence[Expression], results: Sequence[Expression]) -> None:
        """Note the types that untyped parameters among `given` have in what was made of them."""
        if self.parameter_types and any(value.type.kind is Kind.UNKNOWN for value in given):
            for part in chain.from_iterable(map(walk, results)):
                if isinstance(part, Parameter) and part.id > 0:
                    self._infer(part.id, part.type)

    def _infer(self, number: int, type: SqlType) -> None:
        known = self.parameter_types[number - 1].kind
        if known is Kind.UNKNOWN:
            self.parameter_types[number - 1] = SqlType(type.kind)
        elif type.kind not in (known, Kind.UNKNOWN):
            raise SqlError(
                SqlState.AMBIGUOUS_PARAMETER,
                f"inconsistent types deduced for parameter ${number}",
                detail=f"{known} versus {type.kind}",
            )
