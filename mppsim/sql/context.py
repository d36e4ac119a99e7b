"""What all parts of one statement share while it is bound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from mppsim.columns.types import NAME_KINDS, UNKNOWN, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan import casts
from mppsim.plan.casts import CastContext, WatchedLiteral
from mppsim.plan.definitions import Definitions, FullCatalog
from mppsim.plan.expressions import Call, Column, Expression, Parameter, walk
from mppsim.plan.functions import COMPARISONS, VOLATILE, resolve_call
from mppsim.plan.nodes import Node, SetParameters, Share, SharedScan
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Reference, Relation
from mppsim.plan.tree import outputs
from mppsim.settings import Settings
from mppsim.sql import objects
from mppsim.sql.names import Names
from mppsim.sql.statements import NoEffect, Notice

MAX_PARAMETERS = 65_535

# A view or WITH query of more SELECTs than this is shared by its readers. Were it bound again for
# each, a chain in which every one reads the last twice would double at each link.
_MOST_QUERIES_REPEATED = 16
_MOST_COPIES = 5000


@dataclass(slots=True)
class Rows:
    """A bound query. Its node returns exactly `columns`, which all differ."""

    node: Node
    columns: tuple[Column, ...]
    names: tuple[str, ...]
    # What each column holds for INSERT or UNION, which may yet give a literal or $n its type.
    untyped: Mapping[int, Expression] | None = None

    @classmethod
    def of(cls, node: Node, names: tuple[str, ...]) -> "Rows":
        return cls(node, outputs(node), names)

    def values(self) -> list[Expression]:
        untyped = self.untyped or {}
        return [untyped.get(column.id, column) for column in self.columns]


@dataclass(frozen=True)
class Binders:
    """Queries and expressions contain each other, so each reaches the other through this."""

    expressions: Mapping[str, Callable[[Any, Any], Expression]]  # by kind of syntax node
    query: Callable[..., Rows]


@dataclass
class Recording:
    """What binding finds out about the text of a view or a default, for `sql.stored`."""

    literals: dict[int, WatchedLiteral] = field(default_factory=dict)  # by location
    references: set[Reference] = field(default_factory=set)

    def watch(self, location: int, text: str) -> WatchedLiteral:
        if location not in self.literals:
            self.literals[location] = WatchedLiteral(text)
            self.literals[location].types = []
        return self.literals[location]

    def repeat(self, copies: Mapping[int, int]) -> None:
        """Note that some text is a copy of what was bound, given each location's copy."""
        self.literals |= {copies[at]: each for at, each in self.literals.items() if at in copies}
        self.references |= {
            each._replace(location=copies[each.location])
            for each in self.references
            if each.location in copies
        }


@dataclass
class Extent:
    """What `Context.measured` found, which decides whether a query may be bound once more."""

    is_large: bool = False  # it has more than `_MOST_QUERIES_REPEATED` SELECTs
    is_volatile: bool = False

    @property
    def may_repeat(self) -> bool:
        return not (self.is_large or self.is_volatile)


@dataclass
class Attempt:
    refusal: str | None = None  # the message of the error that ended it


class Context:
    def __init__(
        self,
        binders: Binders,
        catalog: FullCatalog,
        settings: Settings,
        parameter_types: Sequence[SqlType | None] = (),
    ) -> None:
        self.binders, self.settings = binders, settings
        self.names = Names.of(catalog, settings)
        self.ids = ColumnIds()
        self.parameter_types = [given or UNKNOWN for given in parameter_types]
        self.before: list[Share | SetParameters] = []
        self.relations: dict[int, Relation] = {}  # by oid: all that are used, through views too
        self.named: set[int] = set()  # those that the statement itself names
        # By column id, for clients: the oid of the table or view, and its number there.
        self.origins: dict[int, tuple[int, int]] = {}
        self.notices: list[Notice] = []
        self.recording: Recording | None = None
        self.open_views: set[int] = set()  # those whose text is being bound
        self._queries = 0
        self._copies = self._open_repeats = 0
        self.volatile_views: set[int] = set()
        self._volatile_calls = 0
        self.shared_views: dict[int, Share] = {}  # by oid
        self.is_recursive = False  # whether it has WITH RECURSIVE
        self.expands_views = True  # a new view needs only the columns of those below it

    @property
    def definitions(self) -> Definitions:
        return self.names.catalog.definitions

    @property
    def is_restoring(self) -> bool:
        """Every dump begins by switching this setting off."""
        return not self.settings.check_function_bodies

    @contextmanager
    def unless_restoring(self, effect: str = "") -> Iterator[Attempt]:
        """In a dump, an error only ends the block, with a warning if that has an `effect`."""
        attempt = Attempt()
        try:
            yield attempt
        except SqlError as error:
            if not self.is_restoring or error.state is SqlState.QUERY_CANCELED:
                raise
            attempt.refusal = error.message
            if effect:
                self.warn(f"{effect}: {error.message}")

    @contextmanager
    def measured(self) -> Iterator[Extent]:
        """Measure the queries that the block binds. The result is filled in when it ends."""
        queries, volatile_calls, extent = self._queries, self._volatile_calls, Extent()
        yield extent
        extent.is_large = self._queries - queries > _MOST_QUERIES_REPEATED
        extent.is_volatile = self._volatile_calls > volatile_calls

    def share(self, node: Node, name: str) -> Share:
        step = Share(node, self.ids.number(), name)
        self.before.append(step)
        return step

    def read(self, share: Share, alias: str) -> SharedScan:
        sources = outputs(share.input)
        columns = tuple(self.ids.column(source.type) for source in sources)
        return SharedScan(share.share, alias, columns, sources)

    @contextmanager
    def repeating(self, is_repeat: bool = True) -> Iterator[None]:
        """Count the block's queries as copies: a volatile or correlated one cannot be shared."""
        self._open_repeats += is_repeat
        yield
        self._open_repeats -= is_repeat

    def count_query(self) -> None:
        self._queries += 1
        if self._open_repeats:
            self.count_copies(1)

    def count_copies(self, count: int) -> None:
        self._copies += count
        if self._copies > _MOST_COPIES:
            hint = "A view or WITH query that is volatile or correlated is copied for each reader."
            message = f"statement needs more than {_MOST_COPIES} copies of its queries"
            raise SqlError(SqlState.STATEMENT_TOO_COMPLEX, message, hint=hint)

    def use(self, relation: Relation) -> None:
        self.relations[relation.oid] = relation
        self.note_use(relation.oid)

    def note_use(self, oid: int) -> None:
        if self.names.view is None:
            self.named.add(oid)

    def count_volatile_call(self) -> None:
        self._volatile_calls += 1

    def notify(self, message: str, hint: str | None = None, level: str = "NOTICE") -> None:
        notice = Notice(message, level, hint)
        if notice not in self.notices:
            self.notices.append(notice)

    def warn(self, message: str) -> None:
        self.notify(message, level="WARNING")

    def notify_no_effect(self, what: str) -> None:
        """Silent in a dump, which gets one notice at its start for all such things."""
        if not self.is_restoring:
            self.notify(f"{what} is accepted but has no effect")

    def skipping(self, tag: str, reason: str) -> NoEffect:
        self.notify(f"{reason}, skipping")
        return NoEffect(tag)

    @contextmanager
    def elsewhere(self, names: Names, recording: Recording | None = None) -> Iterator[None]:
        """Bind stored SQL, whose positions mean nothing in the statement's text."""
        own = self.names, self.recording
        self.names, self.recording = names, recording
        try:
            yield
        except SqlError as error:
            error.position = None
            raise
        finally:
            self.names, self.recording = own

    def parameter(self, number: int) -> Parameter:
        if not 0 < number <= MAX_PARAMETERS:
            raise SqlError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${number}")
        self.parameter_types += [UNKNOWN] * (number - len(self.parameter_types))
        return Parameter(number, self.parameter_types[number - 1])

    def call(self, name: str, *args: Expression) -> Expression:
        if name in COMPARISONS or name in ("greatest", "least"):
            args = tuple([objects.as_oid(arg, self.names) for arg in args])
        result = resolve_call(name, args)
        self._volatile_calls += name in VOLATILE
        self._infer_parameters(args, [result])
        return result

    def coerce(self, value: Expression, type: SqlType, how: CastContext = "implicit") -> Expression:
        if type.kind in NAME_KINDS and value.type != type:
            casts.note_type(value, type)
            return objects.as_name(self.typed(value), type, self.names)
        if type.is_integer:
            value = objects.as_oid(value, self.names)
        if isinstance(value, Parameter) and value.type.kind is Kind.UNKNOWN:
            self._infer(value.id, type)
            value = self.parameter(value.id)
        result = value if value.type == type else casts.coerce(value, type, how)
        if how == "explicit" and result.type.named != type.named:  # such as oid and integer
            return Call("relabel", (result,), type)
        return result

    def typed(self, value: Expression) -> Expression:
        """The value, as text if nothing has given it a type."""
        is_unknown = value.type.kind is Kind.UNKNOWN
        return self.coerce(value, SqlType(Kind.TEXT)) if is_unknown else value

    def unify(
        self, values: Sequence[Expression], construct: str
    ) -> tuple[list[Expression], SqlType]:
        """The values, converted to the type that CASE, UNION and the like give them; and it."""
        results, type = casts.unify(values, construct)
        if type.kind in NAME_KINDS:  # a literal must be looked up
            return [self.coerce(value, type) for value in values], type
        self._infer_parameters(values, results)
        return results, type

    def require(self, value: Expression, type: SqlType, construct: str) -> Expression:
        """Convert the argument of a clause that takes only one type."""
        if not casts.can_coerce(value.type, type, "assignment"):
            message = f"argument of {construct} must be type {type}, not type {value.type.kind}"
            raise SqlError(SqlState.DATATYPE_MISMATCH, message)
        return self.coerce(value, type, "assignment")

    def _infer_parameters(self, given: Sequence[Expression], results: Sequence[Expression]) -> None:
        """Give each untyped parameter in `given` the type that it was cast to in `results`."""
        if self.parameter_types and any(value.type.kind is Kind.UNKNOWN for value in given):
            for part in chain.from_iterable(map(walk, results)):
                if isinstance(part, Parameter) and part.id > 0:
                    self._infer(part.id, part.type)

    def _infer(self, number: int, type: SqlType) -> None:
        known = self.parameter_types[number - 1].kind
        if known is Kind.UNKNOWN:
            self.parameter_types[number - 1] = type.plain
        elif type.kind not in (known, Kind.UNKNOWN):
            raise SqlError(
                SqlState.AMBIGUOUS_PARAMETER,
                f"inconsistent types deduced for parameter ${number}",
                detail=f"{known} versus {type.kind}",
            )
