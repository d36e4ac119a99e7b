"""Finding the rows that pass a WHERE, with as little work as the data allows."""

from time import perf_counter_ns
from typing import cast

from mppsim.columns.batch import Batch
from mppsim.columns.dense_set import Span, StoredIntegers
from mppsim.columns.masks import Mask, intersect, mask_of_flags, rows_in
from mppsim.columns.rows import Rows, among, first_rows
from mppsim.columns.vector import Vector
from mppsim.executor.context import Environment
from mppsim.executor.functions.compiler import Compiler
from mppsim.executor.functions.logic import is_true
from mppsim.executor.functions.membership import limits_of, merge_ranges
from mppsim.executor.functions.site import Evaluator
from mppsim.plan.expressions import Call, Column, Expression, conjuncts
from mppsim.plan.functions import is_volatile, needs_guard

# What it costs to turn a mask into row numbers and to fetch one column by them, in nanoseconds.
_NARROWING_PER_ROW = 0.1
_NARROWING_PER_SURVIVOR = 4.0

# Until a conjunct has been timed, a range counts as cheap and anything else as costly.
_CHEAP, _COSTLY = 0.1, 3.0


class _Conjunct:
    """A test, with running means of its cost in nanoseconds a row and of the share it rejects."""

    __slots__ = ("_evaluate", "_range", "cost", "needs_survivors", "rejects")

    def __init__(self, condition: Expression, evaluate: Evaluator) -> None:
        self._evaluate = evaluate
        self._range: tuple[Column, int, int] | None = None
        self.needs_survivors = needs_guard(condition) or is_volatile(condition)
        self.cost, self.rejects = _COSTLY, 0.5
        if isinstance(condition, Call) and condition.function == "within":
            self.cost = _CHEAP
            if isinstance(column := condition.args[0], Column):
                self._range = column, *limits_of(condition)

    def test(self, batch: Batch) -> Mask | bool:
        """The rows that pass, or whether all do. A column's range is tested as it is stored."""
        if self._range:
            column, low, high = self._range
            source, rows = batch.source(column.id)
            values = cast(Vector | StoredIntegers, source)
            if values.width == 1 and values.scale == (column.type.scale or 0):
                bounds = values.bounds
                if bounds and values.nulls is None and low <= bounds[0] and bounds[1] <= high:
                    return True
                return Span(low, high).mask_of(values, rows)
        passed = is_true(self._evaluate(batch))
        return bool(passed[0]) if len(passed) == 1 else mask_of_flags(passed)

    def rank(self) -> float:
        return self.cost / (self.rejects + 0.001)

    def record(self, nanoseconds: int, rows: int, rejects: float) -> None:
        # A pause, or a first batch that loads a kernel, must not weigh for long.
        self.cost = min(nanoseconds / rows, self.cost * 2)
        self.rejects += (rejects - self.rejects) / 2


class Condition:
    """Conjuncts run on whole masks until so few rows are left that picking them out pays.

    Those that cannot fail come first, cheapest for what they reject first. The others follow as
    they were written, and see only rows that have passed everything before them.
    """

    def __init__(self, condition: Expression, env: Environment) -> None:
        parts = merge_ranges(conjuncts(condition))
        compiler = Compiler(env, parts)
        tests = [_Conjunct(part, compiler.compile(part)) for part in parts]
        self._movable = [test for test in tests if not test.needs_survivors]
        self._fixed = [test for test in tests if test.needs_survivors]

    def select(self, batch: Batch) -> Rows | None:
        self._movable.sort(key=_Conjunct.rank)
        tests = self._movable + self._fixed
        rows: Rows | None = None
        mask: Mask | None = None
        left = batch.rows
        for test in tests:
            if mask is not None and (test.needs_survivors or _pays_to_narrow(test, batch, left)):
                chosen = rows_in(mask, batch.rows)
                batch, rows, mask = batch.take(chosen), among(rows, chosen), None
            started = perf_counter_ns()
            passed = test.test(batch)
            if isinstance(passed, bool):
                passing = left if passed else 0
            else:
                mask = passed if mask is None else mask
                passing = intersect(mask, passed, batch.rows)
            test.record(perf_counter_ns() - started, batch.rows, 1 - passing / left)
            left = passing
            if not left:
                return first_rows(0)
            if left == batch.rows:
                mask = None
        return rows if mask is None else among(rows, rows_in(mask, batch.rows))


def _pays_to_narrow(test: _Conjunct, batch: Batch, survivors: int) -> bool:
    saved = test.cost * (batch.rows - survivors)
    return saved > _NARROWING_PER_ROW * batch.rows + _NARROWING_PER_SURVIVOR * survivors
