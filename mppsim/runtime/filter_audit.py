"""`anser.audit`: recording the keys on both sides of each filter, whatever its kind.

The filters do just what they would have done. The coordinator compares the records afterwards.
"""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context
from mppsim.filters.audit import Tally
from mppsim.filters.spec import FilterSpec
from mppsim.plan.nodes import FilterConsumer, FilterProducer
from mppsim.runtime.consumer import FilterProbe
from mppsim.runtime.filter_keys import words_and_nulls
from mppsim.runtime.filter_line import FilterLine
from mppsim.runtime.producer import Producer


class AuditedProducer(Producer):
    def __init__(self, node: FilterProducer, context: Context, line: FilterLine) -> None:
        super().__init__(node, context, line)
        self._added = Tally()

    def _accept(self, batch: Batch) -> None:
        self._added.add(_words(self._keys(batch), self._node.spec))
        super()._accept(batch)

    def _finish(self) -> Batches:
        self._line.report.added = self._added.result()
        return super()._finish()


class AuditedProbe(FilterProbe):
    def __init__(self, node: FilterConsumer, context: Context, line: FilterLine) -> None:
        super().__init__(node, context, line)
        self._passed = Tally()

    def select(self, batch: Batch) -> Rows | None:
        checked = self._report.rows_checked
        rows = super().select(batch)
        if self._report.rows_checked == checked:
            self._report.rows_unchecked += batch.rows
        elif rows is None or len(rows):
            passed = batch if rows is None else batch.take(rows)
            self._passed.add(_words(self._keys(passed), self._node.spec))
        return rows

    def finish(self) -> None:
        self._report.passed = self._passed.result()


def _words(keys: Sequence[Vector], spec: FilterSpec) -> np.ndarray:
    """Of the keys that are not NULL, since no filter holds those."""
    words, nulls = words_and_nulls(keys, spec.types)
    return words if nulls is None else words[~nulls]
