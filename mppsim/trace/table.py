"""All lines of a trace as columns, sorted into exchanges.

A log can hold millions of lines, so whatever is asked of every exchange is asked here, in numpy.
"""

from collections.abc import Callable

import numpy as np

from mppsim.exchange.port import COORDINATOR
from mppsim.trace.lines import LINE, UNKNOWN, Lines
from mppsim.trace.messages import Message, Step

# These name no filter, and come just before a line that does.
_PRELUDES = (Step.SCANNED, Step.MEASURED, Step.REFUSED, Step.REJECTED)


class LineTable:
    """`rows[starts[i]:starts[i + 1]]` are the lines of exchange i."""

    def __init__(self, lines: Lines) -> None:
        self.messages = lines.messages
        self.statements = list(lines.statements)
        self.settings = list(lines.settings)
        self.rows = np.concatenate([np.empty(0, LINE), *lines.blocks])
        lines.blocks.clear()
        statement = self._statements()
        cond = self._conds(statement)
        placed = np.flatnonzero(cond != UNKNOWN)
        # Lines of statements in which no line names a filter.
        self.strays = [self.messages[n] for n in self.rows["message"][cond == UNKNOWN]]
        key = pair(statement[placed], cond[placed])
        order = np.argsort(key, kind="stable")
        self.starts = run_starts(key[order])
        order = placed[order]
        self.rows = self.rows.take(order)
        self.conds = cond[order[self.starts]]
        self.statement = statement[order]
        self.exchange = np.repeat(np.arange(len(self.starts)), np.diff([*self.starts, len(order)]))
        self.time = self.rows["time"].copy()  # `clocks` corrects this one
        self.step = self.field(lambda message: message.step, np.int8)

    def field(self, read: Callable[[Message], int], dtype: type = np.int64) -> np.ndarray:
        """Something about each line's message."""
        return np.array([read(message) for message in self.messages], dtype)[self.rows["message"]]

    def where(self, *steps: Step) -> np.ndarray:
        return np.logical_or.reduce([self.step == step.value for step in steps])

    def first(self, chosen: np.ndarray) -> np.ndarray:
        """The time of each exchange's earliest chosen line, or NaN."""
        return np.fmin.reduceat(np.where(chosen, self.time, np.nan), self.starts)

    def last(self, chosen: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(np.where(chosen, self.time, np.nan), self.starts)

    def count(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.exchange[chosen], minlength=len(self.starts))

    def _statements(self) -> np.ndarray:
        """Sort the rows by statement and time, and number their statements."""
        key = pair(self.rows["session"], self.rows["command"])
        order = np.argsort(self.rows["time"], kind="stable")
        order = order[np.argsort(key[order], kind="stable")]
        rows = self.rows = self.rows.take(order)
        key, time = key[order], rows["time"].copy()
        # Session numbers start again with the cluster, but the coordinator's pid differs.
        own = (rows["segment"] == COORDINATOR) & (rows["slice"] == UNKNOWN) & ~np.isnan(time)
        before, after = _neighbours(key, own)
        nearer = (before < 0) | (after >= 0) & (time[after] - time < time - time[before])
        nearest = np.where(nearer, after, before)
        pid = np.where(nearest < 0, UNKNOWN, rows["pid"][nearest])
        return np.cumsum(_changes(key) | _changes(pid))

    def _conds(self, statement: np.ndarray) -> np.ndarray:
        """Each line's filter: its own, else the one its process, or statement, was busy with."""
        cond = self.field(lambda m: UNKNOWN if m.cond is None else m.cond, np.int32)
        prelude = self.field(lambda message: message.step in _PRELUDES, bool)
        process = pair(statement, self.rows["pid"] * 1031 + self.rows["segment"])
        for group in (process, statement):
            if (cond == UNKNOWN).any():
                order = np.argsort(group, kind="stable")
                before, after = _neighbours(group[order], cond[order] != UNKNOWN)
                source = np.where((before < 0) | prelude[order] & (after >= 0), after, before)
                cond[order] = np.where(source < 0, UNKNOWN, cond[order[source]])
        return cond


def pair(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """One sortable key from two 32-bit ones."""
    return (major.astype(np.int64) << 32) + minor


def run_starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(_changes(keys))


def _changes(keys: np.ndarray) -> np.ndarray:
    changes = np.ones(len(keys), bool)
    changes[1:] = keys[1:] != keys[:-1]
    return changes


def _neighbours(group: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of sorted groups, its group's nearest marked row on either side, or -1."""
    positions = np.arange(len(group), dtype=np.int32)
    before = np.maximum.accumulate(np.where(marked, positions, 0))
    after = np.minimum.accumulate(np.where(marked, positions, len(group) - 1)[::-1])[::-1]
    for found in (before, after):
        found[~marked[found] | (group[found] != group)] = -1
    return before, after
