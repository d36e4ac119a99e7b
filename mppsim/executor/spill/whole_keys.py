"""Operators that need all the rows of a key at once: windows, and the ordered aggregates.

Rows that do not fit are partitioned by their key. If one key has too many, its partition is sorted
on disk, and a second form of the operator reads that key's rows from there.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from msgspec.structs import replace

from mppsim.executor.context import Batches, Context
from mppsim.executor.spill.holding import FIRST_OWN_ID, Footprint, Held, with_computed
from mppsim.executor.spill.partitions import Partitions, pieces, plan_division
from mppsim.executor.spill.sort import sorted_for
from mppsim.executor.spill.stored import StoredRows, store
from mppsim.executor.workspace import Claim
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression
from mppsim.plan.nodes import Aggregate, SortKey, Values, Window
from mppsim.plan.tree import columns_read, outputs

Keyed = TypeVar("Keyed", Window, Aggregate)

_CALL_BYTES = 24  # for each row
_ROW_BYTES = 48


class WholeKeys(Generic[Keyed]):
    def __init__(
        self,
        node: Keyed,
        keys: Sequence[Column],
        order: Sequence[SortKey],
        in_memory: Callable[[Keyed, Batches, Context], Batches],
        on_disk: Callable[[Keyed, StoredRows, Context], Batches],
        context: Context,
    ) -> None:
        """`on_disk` gets the rows of one key, in `order`."""
        self._source = node.input
        self._computed: dict[Expression, Column] = {}
        self._node: Keyed = self._over_held_columns(node)
        self._in_memory: Callable[[Keyed, Batches, Context], Batches] = in_memory
        self._on_disk: Callable[[Keyed, StoredRows, Context], Batches] = on_disk
        self._keys: Sequence[Column] = keys
        self._order, self._context = order, context
        self._columns = [column.id for column in outputs(self._node.input)]

    def run(self) -> Batches:
        node, context, footprint = self._node, self._context, self._footprint()
        with Claim(context.workspace) as claim:
            held = Held(self._input(), self._columns, footprint, claim)
            if (yield from held.fill()):
                yield from self._in_memory(node, held.release(), context)
                return
            if not self._keys:
                yield from self._through_disk(held.whole_input())
                return
            division = plan_division(held, self._keys, self._source, claim, context)
            partitions = Partitions(node, self._columns, self._keys, division, context)
            yield from partitions.fill(held.whole_input())
            for batches, rows, fits in pieces(partitions, footprint, claim):
                yield from self._part(batches, rows) if fits else self._through_disk(batches)

    def _over_held_columns(self, node: Keyed) -> Keyed:
        """The same node, with its calls' strings computed beforehand so that they are counted."""

        def held(value: Expression) -> Expression:
            if isinstance(value, Column | Constant):
                return value
            column = Column(FIRST_OWN_ID + len(self._computed), value.type)
            return self._computed.setdefault(value, column)

        def held_if(condition: Expression, value: Expression) -> Expression:
            if not value.type.is_text or isinstance(value, Column | Constant):
                return value
            # A row that fails the filter must not cause an error.
            guarded = Call("case", (condition, value, Constant(None, value.type)), value.type)
            return held(value if condition == TRUE else guarded)

        calls = []
        for call in node.calls:
            args = tuple(held_if(held(call.filter), arg) for arg in call.args)
            calls.append(
                replace(call, args=args, filter=held(call.filter) if args else call.filter)
            )
        changed = replace(node, calls=tuple(calls))
        columns = [*outputs(node.input), *self._computed.values()]
        if isinstance(changed, Aggregate):
            read = columns_read(changed)
            columns = [column for column in columns if column.id in read]
        return replace(changed, input=Values(tuple(columns), (), rows=node.input.rows))

    def _input(self) -> Batches:
        batches = self._context.run(self._source)
        for is_text in (False, True):  # first the filters, which guard the strings
            values = {c.id: e for e, c in self._computed.items() if c.type.is_text == is_text}
            batches = with_computed(batches, values, self._context)
        return batches

    def _footprint(self) -> Footprint:
        row_bytes = _ROW_BYTES + _CALL_BYTES * len(self._node.calls)
        joins = [call for call in self._node.calls if call.function == "string_agg"]
        constants = [arg for call in joins for arg in call.args if isinstance(arg, Constant)]
        row_bytes += sum(len(str(arg.value).encode()) for arg in constants)
        return Footprint(2 + 2 * len(joins), row_bytes, shares_strings=not joins)

    def _part(self, batches: Batches, rows: int) -> Batches:
        node = replace(self._node, rows=min(self._node.rows, rows))
        return self._in_memory(node, batches, self._context)

    def _through_disk(self, source: Batches) -> Batches:
        node, context = self._node, self._context
        keys: list[SortKey] = [SortKey(key) for key in self._keys]
        ordered = sorted_for(node, source, outputs(node.input), [*keys, *self._order], context)
        stored = yield from store(node, ordered, self._columns, context)
        for rows in _cut_between_keys(stored, keys):
            if len(rows.blocks) > 1:
                yield from self._on_disk(node, rows, context)
            else:
                yield from self._part(rows.read(), rows.count)


def _cut_between_keys(rows: StoredRows, keys: Sequence[SortKey]) -> Iterator[StoredRows]:
    """Pieces that each lie within one block or have only one key."""
    start = 0
    for starts in rows.run_starts(keys):
        for cut in (*starts[:1].tolist(), *starts[-1:].tolist()):
            if start < cut:
                yield rows.between(start, cut)
                start = cut
    yield rows.between(start, rows.count)
