"""Sequences as one statement uses them."""

import numpy as np

from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.errors import SqlError, SqlState
from mppsim.plan.objects import Counter, NumberSequence


class StatementSequences:
    """An `executor.functions.sequences.Sequences`. `drawn` is the session's last number from
    each sequence, by oid, with the latest under 0."""

    def __init__(self, transaction: Transaction, database: Database, drawn: dict[int, int]) -> None:
        self._transaction = transaction
        self._objects = database.definitions.objects
        self._counters = transaction.catalog.counters
        self._drawn = drawn

    def draw(self, oid: int, count: int) -> np.ndarray:
        numbers = self._counters.draw(self._to_change(oid), count)
        self._drawn[oid] = self._drawn[0] = int(numbers[-1])
        return numbers

    def set(self, oid: int, value: int, is_used: bool = True) -> int:
        self._counters.set(self._to_change(oid), value, is_used)
        if is_used:
            self._drawn[oid] = value
        return value

    def read(self, oid: int) -> Counter:
        return self._counters.read(self._sequence(oid))

    def last_drawn(self, oid: int = 0) -> int:
        what = f'currval of sequence "{self._sequence(oid).name}"' if oid else "lastval"
        if oid not in self._drawn:
            message = f"{what} is not yet defined in this session"
            raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        return self._drawn[oid]

    def _sequence(self, oid: int) -> NumberSequence:
        if not isinstance(sequence := self._objects.get(oid), NumberSequence):
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, f"relation {oid} is not a sequence")
        return sequence

    def _to_change(self, oid: int) -> NumberSequence:
        self._transaction.check_is_writable()
        self._transaction.has_counted = True
        return self._sequence(oid)
