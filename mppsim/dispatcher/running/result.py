"""What a session hands to its client."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from mppsim.columns.types import Scalar, SqlType
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.running.job import ReadyPlan
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import AttachedTables, TableColumn
from mppsim.settings import Settings
from mppsim.sql.parse import ParsedStatement
from mppsim.sql.statements import Bound, Statement

# Yields batches of rows, and returns the command tag.
Outcome = Generator[list[Vector], None, str]


@dataclass(eq=False)
class Prepared:
    """A statement bound to one snapshot and one set of settings."""

    parsed: ParsedStatement
    bound: Bound
    columns: tuple[TableColumn, ...] | None  # None if it returns no rows
    database: Database
    settings: Settings
    literal_zone: str  # the time zone in which it was first prepared
    attached: Mapping[str, AttachedTables]
    binding_seconds: float  # counted as planning time by the first run, which sets it to 0
    plans: dict[tuple[Scalar, ...], ReadyPlan] = field(default_factory=dict)  # the last one made
    generic: ReadyPlan | None = None  # made without the parameters' values

    @property
    def statement(self) -> Statement:
        return self.bound.statement

    @property
    def parameter_types(self) -> tuple[SqlType, ...]:
        return self.bound.parameter_types

    def check_columns(self, columns: tuple[TableColumn, ...] | None) -> None:
        """The client has been told what to expect."""
        if _shape(columns) != _shape(self.columns):
            message = "cached plan must not change result type"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)


class Result:
    """The statement runs as `batches` is read; `tag` is set once it has ended."""

    def __init__(
        self,
        columns: tuple[TableColumn, ...] | None,
        outcome: Outcome,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.columns = columns
        self.tag = ""
        self._outcome = outcome
        self.batches = self._batches(check_interrupt)

    def close(self) -> None:
        self._outcome.close()

    def _batches(self, check_interrupt: Callable[[], None]) -> Iterator[list[Vector]]:
        with closing(self._outcome):
            try:
                while True:
                    yield next(self._outcome)
                    check_interrupt()  # the client may have been slow to take that batch
            except StopIteration as end:
                self.tag = end.value


def _shape(columns: Sequence[TableColumn] | None) -> object:
    """Without their origins, which change when a table is made again."""
    return columns and [(column.name, column.type) for column in columns]
