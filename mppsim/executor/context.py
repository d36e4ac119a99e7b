"""What an operator sees of the process that runs it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.sizes import BATCH_BYTES, batch_bytes, batch_limit, split_by_bytes
from mppsim.exchange.statement import Exchanges
from mppsim.executor.workspace import Workspace
from mppsim.plan.nodes import Filter, FilterProducer, Limit, Node, Parameters
from mppsim.plan.tree import outputs
from mppsim.settings import Settings

# Yielded instead of rows while waiting for the network. No other batch is empty.
IDLE = Batch(0)

Batches = Iterator[Batch]

# Very large hash tables ask for more rows at once than a batch has. Narrow rows may grant that.
NARROW_ROW_BYTES = 64

_WIDEST_NUMBER_BYTES = 40
_NEVER_WIDEN = (Filter, Limit, FilterProducer)  # their batches are parts of their input's


class Environment(Protocol):
    """What an expression may read besides its columns."""

    @property
    def parameters(self) -> Parameters: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def now(self) -> int:
        """When the transaction began, as a timestamptz."""

    def check_interrupt(self) -> None:
        """Raise if the statement was cancelled. `Context.run` does so between batches."""


class Context(Environment, Protocol):
    @property
    def segment(self) -> int:
        """This process's number; -1 on the coordinator."""

    @property
    def segments(self) -> int: ...

    @property
    def workspace(self) -> Workspace: ...

    @property
    def exchanges(self) -> Exchanges: ...

    def run(self, node: Node) -> Batches:
        """The rows of an input. Read them to the end, or call `abandon`."""

    def can_skip(self, node: Node) -> bool:
        """Whether an input may be left unread: nothing else depends on this process running it."""

    def abandon(self, node: Node) -> None:
        """A LIMIT has all its rows: stop whoever still works on this input."""

    def wake_at(self, deadline: float) -> None:
        """After IDLE, run the operators again by this time on time.monotonic()."""

    def measure(self, node: Node, name: str, amount: float) -> None:
        """Add to a figure that EXPLAIN ANALYZE shows, such as "Rows Removed by Filter"."""

    def record_remote_sql(self, node: Node, sql: str) -> None:
        """Keep for EXPLAIN ANALYZE a query that is sent to an attached database."""


def rows_here(node: Node, context: Context) -> float:
    """This process's share of a node's estimated rows."""
    return node.rows if context.segment < 0 else node.rows / context.segments


def bounded(node: Node, batches: Batches) -> Batches:
    """A node's batches, cut to size. Operators need only keep from fetching more."""
    return batches if type(node) in _NEVER_WIDEN else _bounded(node, batches)


def _bounded(node: Node, batches: Batches) -> Batches:
    ids: list[int] | None = None
    safe_rows = 1  # so many fit, whatever their values
    for batch in batches:
        if ids is None and batch.rows > 1:
            columns = outputs(node)
            ids = [column.id for column in columns]
            if not any(column.type.is_text for column in columns):
                safe_rows = BATCH_BYTES // (_WIDEST_NUMBER_BYTES * len(ids) or 1)
        if ids is None or batch.rows <= safe_rows:
            yield batch
        else:
            yield from split_by_bytes(batch, ids, batch_limit(len(ids)))


def stream(batches: Batches, transform: Callable[[Batch], Iterable[Batch]]) -> Batches:
    """Apply `transform` to each batch, passing IDLE on and dropping empty results."""
    for batch in batches:
        if batch is IDLE:
            yield IDLE
        else:
            for result in transform(batch):
                if result.rows:
                    yield result


def consume(batches: Batches, accept: Callable[[Batch], Any]) -> Batches:
    """Hand every batch to `accept`. Use with `yield from`, which passes IDLE on."""
    for batch in batches:
        if batch is IDLE:
            yield IDLE
        else:
            accept(batch)


def coalesce(batches: Batches, columns: Sequence[int], rows: Callable[[], int]) -> Batches:
    """Merge batches up to `rows()` rows or a size in bytes. Those merged keep only `columns`."""
    held: list[Batch] = []
    count = size = 0
    limit = batch_limit(len(columns)) * 3 // 4  # leaves some room for the last to be merged
    for batch in batches:
        if batch is IDLE or (not held and 2 * batch.rows >= rows()):
            yield batch
            continue
        held.append(batch.fetch(columns))
        count += batch.rows
        size += batch_bytes(held[-1], columns)
        if count >= rows() or size >= max(limit, NARROW_ROW_BYTES * rows()):
            merged, held, count, size = concat_batches(held, columns), [], 0, 0
            yield merged
    if held:
        yield concat_batches(held, columns)
