"""Finding the rows that pass a WHERE, with as little work as the data allows."""

from time import perf_counter_ns

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, among, first_rows, rows_where
from mppsim.executor.context import Environment
from mppsim.executor.functions.compiler import Compiler
from mppsim.executor.functions.logic import is_true
from mppsim.executor.functions.membership import merge_ranges
from mppsim.executor.functions.site import Evaluator
from mppsim.plan.expressions import Call, Expression, conjuncts
from mppsim.plan.functions import is_volatile, needs_guard

# What it costs to turn a mask into row numbers and to fetch one column by them, in nanoseconds.
_NARROWING_PER_ROW = 0.3
_NARROWING_PER_SURVIVOR = 4.0

# Until a conjunct has been timed, a range counts as cheap and anything else as dear.
_CHEAP, _DEAR = 0.1, 3.0


class _Conjunct:
    """A test, with running means of its cost in nanoseconds a row and of the share it rejects."""

    __slots__ = ("cost", "evaluate", "needs_survivors", "rejects")

    def __init__(self, condition: Expression, evaluate: Evaluator) -> None:
        self.evaluate = evaluate
        self.needs_survivors = needs_guard(condition) or is_volatile(condition)
        is_range = isinstance(condition, Call) and condition.function == "within"
        self.cost = _CHEAP if is_range else _DEAR
        self.rejects = 0.5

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
        mask: np.ndarray | None = None
        left = batch.rows
        for test in tests:
            if mask is not None and (test.needs_survivors or _pays_to_narrow(test, mask, left)):
                chosen = rows_where(mask)
                batch, rows, mask = batch.take(chosen), among(rows, chosen), None
            started = perf_counter_ns()
            passed = is_true(test.evaluate(batch))
            if len(passed) == 1:
                passing = left if passed[0] else 0
            else:
                mask = passed if mask is None else mask & passed
                passing = int(np.count_nonzero(mask))
            test.record(perf_counter_ns() - started, batch.rows, 1 - passing / left)
            left = passing
            if not left:
                return first_rows(0)
            if left == batch.rows:
                mask = None
        return rows if mask is None else among(rows, rows_where(mask))


def _pays_to_narrow(test: _Conjunct, mask: np.ndarray, survivors: int) -> bool:
    saved = test.cost * (len(mask) - survivors)
    return saved > _NARROWING_PER_ROW * len(mask) + _NARROWING_PER_SURVIVOR * survivors
