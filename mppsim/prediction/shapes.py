"""What a table's statistics say about a plan's rows and keys on the target."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mppsim.columns.hashing import key_words
from mppsim.columns.types import Kind, SqlType
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.prediction.planning import TargetPlan
from mppsim.prediction.target import Target
from mppsim.prediction.work import Spread

_NUMERIC_BYTES = 6  # in PostgreSQL's form, with two to eight digits
_HEAVY = 3  # times the share of an average key
_FEWEST_SIGHTINGS = 8


def width(columns: Iterable[Column], estimator: Estimator, target: Target) -> float:
    if target.engine.executor == "vectors":
        return estimator.width(columns)
    return sum(_row_bytes(column.type, estimator.domain(column).width) for column in columns)


def stored_row(scan: n.Scan, planned: TargetPlan) -> dict[str, Any]:
    statistics, table = planned.real.statistics(scan.table), planned.real.table(scan.table)
    widths = (_row_bytes(c.type, statistics.column(at).width) for at, c in enumerate(table.columns))
    return {"stored_width": sum(widths), "stored_columns": max(scan.positions, default=-1) + 1}


def stored_spread(scan: n.Scan, planned: TargetPlan) -> Spread | None:
    table, statistics = planned.real.table(scan.table), planned.catalog.statistics(scan.table)
    positions, sample = table.distribution.columns, statistics.sample
    if not positions or not sample.rows:
        return None
    types = [table.columns[at].type for at in positions]
    counts = np.unique_counts(key_words([sample[at] for at in positions], types)).counts
    distinct = np.prod([max(statistics.column(at).distinct, 1) for at in positions])
    shares = (counts[counts >= _FEWEST_SIGHTINGS] / sample.rows).tolist()
    return spread(min(float(distinct), statistics.rows), shares, sample.rows)


def spread(distinct: float, shares: Iterable[float], rows: float) -> Spread:
    """`shares`: of the commonest keys here. Only one far above the average counts as busy."""
    shares = sorted(shares, reverse=True)
    # The run here had at most these keys, and one more for each row that they do not cover.
    others = max(1 - sum(shares), 0) * rows
    usual = 1 / max(min(distinct, len(shares) + others), 1)
    return Spread(distinct, tuple(share for share in shares if share > min(_HEAVY * usual, 0.75)))


def key_shape(key: Sequence[Expression], planned: TargetPlan) -> dict[str, Any]:
    """The fields of an `Operator` that describe a key."""
    estimator, span, coded = planned.estimates.estimator, 1.0, 0
    for part in key:
        domain = estimator.domain(part)
        # A few strings have codes, which serve as small integers.
        is_coded = part.type.is_text and domain.size < 2**12
        coded += is_coded
        span *= domain.size if is_coded else domain.span if part.type.is_ordinal else np.inf
    return {
        "keys": len(key),
        "text_keys": sum(part.type.is_text for part in key),
        "coded_keys": coded,
        "key_span": span if key and span < 2**62 else None,
    }


def _row_bytes(type: SqlType, our_bytes: float) -> float:
    """A value's bytes in a row store. Ours has a code before each string, and narrows integers."""
    if type.is_text:
        return max(our_bytes - 1, 1)
    return _NUMERIC_BYTES if type.kind is Kind.NUMERIC else type.dtype.itemsize
