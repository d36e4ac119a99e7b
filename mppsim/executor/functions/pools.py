"""Computing a function of one text column once for each string in the column's pool."""

from collections.abc import Callable

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.dense_set import flagged
from mppsim.columns.effort import Meter, TooMuchEffort
from mppsim.columns.pool import Pool
from mppsim.columns.rows import first_rows
from mppsim.columns.strict import spread
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.executor.functions.membership import in_range
from mppsim.executor.functions.site import Evaluator, Site
from mppsim.plan.expressions import Call, Column, substitute, walk
from mppsim.plan.functions import VOLATILE
from mppsim.values.text import as_dictionary, pool_of

# A stored pool lives as long as its file, so it remembers only its latest few functions.
_REMEMBERED = 8

# A dictionary serves a whole file, so it pays even if it is this much longer than one batch.
_DICTIONARY_RATIO = 8

_CHANGING = VOLATILE | {"current_setting", "age"}


class _Table:
    """The results for every code, followed by the result for NULL."""

    def __init__(self, results: Vector) -> None:
        self._results = results if results.pool is None else as_dictionary(results)
        values = results.values
        self._is_test = values.dtype == np.bool_ and (
            results.nulls is None or not results.nulls[:-1].any()
        )
        if self._is_test:
            self._passing = np.flatnonzero(values[:-1])
        elif results.pool is None and values.ndim == 1 and values.dtype.kind == "i":
            results.known_bounds()

    def look_up(self, text: Vector) -> Vector:
        results, nulls = self._results, text.nulls
        if not self._is_test:
            codes = text.values.astype(np.uint32)
            if nulls is not None:
                codes[nulls] = len(results) - 1
            found = results.take(codes)
            return found if found.nulls is None or found.nulls.any() else found.with_nulls(None)
        mask = self._test(text.values)
        if nulls is None or (results.nulls is not None and results.nulls[-1]):
            return Vector(mask, nulls)
        return Vector(mask | nulls if results.values[-1] else mask & ~nulls)

    def _test(self, codes: np.ndarray) -> np.ndarray:
        passing = self._passing
        if not len(passing):
            return np.zeros(len(codes), np.bool_)
        first, last = int(passing[0]), int(passing[-1])
        if last - first < len(passing):
            return in_range(codes, first, last)
        if len(passing) == 2:
            return (codes == first) | (codes == last)
        return flagged(codes, self._results.values)


def may_tabulate(call: Call) -> bool:
    return call.function != "is_null" and not any(
        isinstance(part, Call) and part.function in _CHANGING for part in walk(call)
    )


def by_pool_entry(site: Site, column: Column, compile: Callable[[], Evaluator]) -> Evaluator:
    """Evaluate on the pool where it is small, and otherwise on the rows."""
    key = (substitute(site.call, {column.id: Column(0, column.type)}), site.zone)
    compiled: list[Evaluator] = []

    def by_row(batch: Batch) -> Vector:
        if not compiled:
            compiled.append(compile())
        return compiled[0](batch)

    def evaluate(batch: Batch) -> Vector:
        text = batch[column.id]
        pool = pool_of(text)
        tables = pool.memo.get("functions", {})
        table = tables.get(key)
        most = batch.rows * _DICTIONARY_RATIO if pool.distinct else batch.rows // 2
        if key not in tables and len(pool) <= most:
            with Meter(site.env.check_interrupt):
                table = _tabulate(pool, column, by_row)
            # Replaced and never changed, since other sessions read it too.
            pool.memo["functions"] = dict([*tables.items(), (key, table)][-_REMEMBERED:])
        return by_row(batch) if table is None else table.look_up(text)

    return evaluate


def _tabulate(pool: Pool, column: Column, evaluate: Evaluator) -> _Table | None:
    count = len(pool) + 1
    nulls = first_rows(count) == len(pool)
    entries = Vector(np.where(nulls, 0, first_rows(count)).astype(np.int32), nulls, 0, pool)
    try:
        return _Table(spread(evaluate(Batch(count, {column.id: entries})), count))
    except (SqlError, TooMuchEffort):
        return None  # perhaps for a string that none of the rows has
