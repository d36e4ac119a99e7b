"""Moves segments' clocks onto the coordinator's, where an effect is logged before its cause.

A message up is sent before the coordinator reads it, which bounds a segment's correction from
above; a filter is released before it is received, which bounds it from below. As in NTP, the
estimate is the middle. A clock that contradicts nothing is left alone.
"""

import numpy as np

from mppsim.exchange.port import COORDINATOR
from mppsim.trace.lines import UNKNOWN
from mppsim.trace.messages import Step
from mppsim.trace.table import LineTable, pair, run_starts

_NOISE = 500.0  # microseconds; lines are stamped by a log collector, a little late
_ZONE_STEP = 15 * 60e6  # time zones differ by multiples of this


def correct_clocks(table: LineTable) -> list[str]:
    """Correct `table.time`, and say what was done."""
    segment = table.rows["segment"].copy()
    key = pair(table.statement, segment)
    visits, bounds = _bounds(table, segment, key)
    notes = []
    # First each clock's standing offset; then what is left in single statements, such as drift.
    shifts = np.zeros(len(visits))
    owners = visits.astype(np.int32)  # the minor half of the pair
    for owner in np.unique(owners):
        typical = np.array([_median(bound) for bound in bounds[:, owners == owner]])
        if shift := float(_correction(typical)):
            shifts[owners == owner] = shift
            table.time[segment == owner] += shift
            notes.append(_describe(owner, shift, typical))
    if (drift := _correction(bounds - shifts)).any():
        visit = np.minimum(np.searchsorted(visits, key), len(visits) - 1)
        table.time += np.where(visits[visit] == key, drift[visit], 0)
        notes.append(
            f"In {np.count_nonzero(drift)} case(s) a segment's clock contradicted the coordinator's"
            f" for one statement; it was corrected by up to {np.abs(drift).max() / 1000:.1f} ms."
        )
    return notes


def _bounds(
    table: LineTable, segment: np.ndarray, key: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each statement on each segment, the (certain, likely) least and the most correction."""
    lag = np.full(len(key), np.nan)
    named = table.field(lambda m: UNKNOWN if m.segment is None else m.segment, np.int32)
    by_hops = table.field(lambda message: message.by_hops, bool)
    for sent, read in ((Step.PUBLISHED, Step.FOLDED), (Step.SUBSCRIBED, Step.ENROLLED)):
        senders = np.flatnonzero(table.where(sent) & ~by_hops)
        readers = np.flatnonzero(table.where(read))
        channels, latest = _reduce(
            np.fmax, pair(table.exchange[readers], named[readers]), table.time[readers]
        )
        if len(channels):
            wanted = pair(table.exchange[senders], segment[senders])
            found = np.minimum(np.searchsorted(channels, wanted), len(channels) - 1)
            answered = channels[found] == wanted
            lag[senders[answered]] = latest[found[answered]] - table.time[senders[answered]]
    released = table.first(table.where(Step.DELIVERING, Step.PUSHED, Step.CHUNK) & (segment < 0))
    pushed = np.fmax(released, table.first(table.where(Step.PUSHED)))
    receipt = table.where(Step.RECEIVED)
    used = np.flatnonzero((receipt | ~np.isnan(lag)) & (segment > COORDINATOR))
    early = np.stack([released, pushed])[:, table.exchange[used]] - table.time[used]
    # Negated, the least lag is a greatest value too.
    evidence = np.vstack([np.where(receipt[used], early, np.nan), -lag[used]])
    visits, bounds = _reduce(np.fmax, key[used], evidence)
    bounds[2] *= -1
    return visits, bounds


def _reduce(how: np.ufunc, keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    return keys[order[starts]], how.reduceat(values[..., order], starts, axis=-1)


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _correction(bounds: np.ndarray) -> np.ndarray:
    least, likely, most = bounds
    behind = (least > _NOISE) & ~(most < 0)
    ahead = (most < -_NOISE) & ~(least > most + _NOISE)
    middle = (np.fmin(likely, most) + np.where(np.isnan(most), likely, most)) / 2
    zone = np.round(middle / _ZONE_STEP) * _ZONE_STEP
    is_zone = (zone != 0) & ~(zone < least) & ~(zone > most)
    return np.where(behind | ahead, np.where(is_zone, zone, middle), 0.0)


def _describe(segment: int, shift: float, bounds: np.ndarray) -> str:
    side = "behind" if shift > 0 else "ahead of"
    doubt = (bounds[2] - bounds[0]) / 2000
    accuracy = f", give or take {abs(doubt):.1f} ms" if not np.isnan(doubt) else " or more"
    return (
        f"The clock of seg{segment} is {abs(shift) / 1000:,.1f} ms {side} the coordinator's"
        f"{accuracy}: effects came before their causes. Its times were corrected."
    )
