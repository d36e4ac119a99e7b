"""Feeding batches to aggregate calls, under SQL's rules for filters and NULLs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import repeat
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.strict import any_null
from mppsim.columns.types import Kind
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import unsupported
from mppsim.executor.aggregates import extremes, sums
from mppsim.executor.aggregates.accumulator import Accumulator, Backlog, Groups
from mppsim.executor.aggregates.ordered import Ordered, Percentile
from mppsim.executor.arrays import with_room
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_condition, compile_expressions
from mppsim.kernels.regions import TLB_REACH, plan_reordering
from mppsim.plan.expressions import TRUE, Expression
from mppsim.plan.nodes import AggregateCall

ORDERED = frozenset({"string_agg", "percentile_cont", "percentile_disc", "mode"})
_ROWS_PER_RARE_NULL = 4


class Calls:
    """Several calls over the same groups."""

    def __init__(self, calls: Sequence[AggregateCall], context: Context) -> None:
        by_filter: dict[Expression, list[AggregateCall]] = {}
        for call in calls:
            by_filter.setdefault(call.filter, []).append(call)
        self._filtered = [_Filtered(*each, context) for each in by_filter.items()]
        self._check_interrupt = context.check_interrupt

    @property
    def text_bytes(self) -> int:
        """Of the long strings that min, max and any_value hold."""
        return sum(state.text_bytes for filtered in self._filtered for state in filtered.states)

    def add(self, batch: Batch, groups: Groups) -> None:
        state_bytes = 8 * groups.count
        if state_bytes > TLB_REACH and self._filtered:
            reordering = plan_reordering(groups.numbers, groups.count, state_bytes)
            if reordering is not None:
                batch = batch.take(reordering.apply(first_rows(batch.rows)))
                groups = Groups(batch.rows, groups.count, reordering.indexes, groups.used)
        for filtered in self._filtered:
            self._check_interrupt()
            filtered.add(batch, groups)

    def finish(self, count: int) -> dict[int, Vector]:
        """The results for `count` groups, by column. The calls then start afresh."""
        return {
            state.call.column.id: state.finish(count)
            for filtered in self._filtered
            for state in filtered.states
        }


class _Filtered:
    """The calls with one filter, whose arguments are computed only for rows that pass it."""

    def __init__(self, filter: Expression, calls: Sequence[AggregateCall], context: Context):
        self._select = None if filter == TRUE else compile_condition(filter, context)
        self.states = [_State(call, context) for call in calls]
        self._inputs = list(dict.fromkeys(arg for state in self.states for arg in state.inputs))
        self._compute = compile_expressions(self._inputs, context)

    def add(self, batch: Batch, groups: Groups) -> None:
        rows = self._select(batch) if self._select else None
        if rows is not None:
            batch, groups = batch.take(rows), groups.take(rows)
        vectors = dict(zip(self._inputs, self._compute(batch), strict=True)) if batch.rows else {}
        skipped_by: dict[tuple[Expression, ...], _Skipped | None] = {}
        for state in self.states:
            if not batch.rows:
                state.add([], groups, whole=False)
                continue
            if state.strict not in skipped_by:
                nulls = any_null([vectors[arg] for arg in state.strict])
                skipped_by[state.strict] = None if nulls is None else _Skipped(nulls, groups)
            skipped = skipped_by[state.strict]
            args = [] if state.call.function == "count" else [vectors[a] for a in state.inputs]
            if skipped is None or not skipped.count:
                state.add(args, groups, whole=rows is None)
            elif skipped.count * _ROWS_PER_RARE_NULL < batch.rows and state.can_add_over(args):
                state.add_over(args, groups, skipped.nulls)
            else:
                kept, kept_groups = skipped.others
                state.add([arg.take(kept) for arg in args], kept_groups, whole=False)


class _Skipped:
    """The rows that some calls skip for a NULL."""

    def __init__(self, nulls: np.ndarray, groups: Groups) -> None:
        self.nulls, self._groups = nulls, groups
        self.count = int(np.count_nonzero(nulls))

    @cached_property
    def others(self) -> tuple[Rows, Groups]:
        rows = rows_where(~self.nulls)
        return rows, self._groups.take(rows)


class _State:
    """One call's accumulator, and which groups have had a row. The others' result is NULL."""

    def __init__(self, call: AggregateCall, context: Context) -> None:
        self.call, self._context = call, context
        self.inputs = self.strict = call.args  # a row is skipped if one of `strict` is NULL
        if call.function in ORDERED:
            self.inputs = (*call.args, *[key.column for key in call.order])
            self.strict = call.args[:1] if call.function == "string_agg" else self.inputs[-1:]
        self._reset()

    @property
    def text_bytes(self) -> int:
        return self._accumulator.text_bytes if isinstance(self._accumulator, Backlog) else 0

    def _reset(self) -> None:
        self._accumulator = _accumulator(self.call, self._context)
        self._count = 0  # while `_seen` is None, no row of so many groups was left out
        self._seen: np.ndarray | None = None

    def add(self, args: Sequence[Vector], groups: Groups, whole: bool) -> None:
        """`whole` says that no row of the batch was left out."""
        if not whole and self.call.function != "count":
            self._seen = self._seen_before(groups)
        if groups.rows:
            if self._seen is not None:
                self._seen = groups.mark(self._seen)
            self._count = groups.count
            self._accumulator.add(args, groups)

    def can_add_over(self, args: Sequence[Vector]) -> bool:
        if isinstance(self._accumulator, sums.ExactSum):
            return args[0].values.ndim == 1 and not self._accumulator.scales_vary
        return isinstance(self._accumulator, sums.Count)

    def add_over(self, args: Sequence[Vector], groups: Groups, nulls: np.ndarray) -> None:
        """Take in the rows with NULLs too, but as nothing. That spares a copy of all the others."""
        if isinstance(self._accumulator, sums.Count):
            self._accumulator.add(args, groups)
            self._accumulator.take_back(groups.take(rows_where(nulls)))
        else:
            self._seen = groups.mark(self._seen_before(groups), nulls)
            self._accumulator.add([Vector(args[0].values * ~nulls, scale=args[0].scale)], groups)
        self._count = groups.count

    def _seen_before(self, groups: Groups) -> np.ndarray:
        if self._seen is not None:
            return self._seen
        return np.ones(self._count, np.bool_) if groups.used is None else groups.used.copy()

    def finish(self, count: int) -> Vector:
        accumulator, seen, any_row = self._accumulator, self._seen, self._count > 0
        self._reset()
        if not any_row and self.call.function != "count":
            return repeat(None, self.call.column.type, count)
        result = accumulator.result(count)
        unseen = None if seen is None else ~with_room(seen, count)[:count]
        if unseen is None or not unseen.any():
            return result
        return result.with_nulls(either_null(result.nulls, unseen))


def _accumulator(call: AggregateCall, context: Context) -> Accumulator:
    type = call.column.type
    match call.function:
        case "count":
            return sums.Count()
        case "sum" if type.is_float:
            return sums.FloatSum(type)
        case "sum":
            return sums.IntervalSum(type) if type.kind is Kind.INTERVAL else sums.ExactSum(type)
        case "comoment":
            return sums.Comoment()
        case "min" | "max" | "bool_and" | "bool_or":
            return extremes.extreme(type, greatest=call.function in ("max", "bool_or"))
        case "any_value":
            return extremes.any_value()
        case "bit_and" | "bit_or":
            return extremes.Bits(np.bitwise_and if call.function == "bit_and" else np.bitwise_or)
        case "percentile_cont" | "percentile_disc":
            return Percentile(call, context)
        case "string_agg" | "mode":
            return Ordered(call, context)
    raise unsupported(f"aggregate function {call.function}")
