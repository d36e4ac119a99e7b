"""Running a statement that has WITH RECURSIVE, whose plan has a fixed number of levels."""

from collections.abc import Callable
from pathlib import Path

from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.running.result import Outcome, Result
from mppsim.dispatcher.running.spool import Spool
from mppsim.errors import SqlError, SqlState
from mppsim.settings.table import MAX_RECURSION_LEVELS

_GROWTH = 4
_SAVEPOINT = "\0recursion"  # no client can write this name


def deep_enough(run: Callable[[], Outcome], transaction: Transaction, directory: Path) -> Outcome:
    """Run it with more levels until they suffice. Rows are held back until that is known."""
    levels = chosen = transaction.settings.recursion_levels
    transaction.save(_SAVEPOINT)
    try:
        while True:
            spool, result = Spool(directory), Result(None, run(), lambda: None)
            try:
                for vectors in result.batches:
                    spool.append(vectors)
                break
            except SqlError as error:
                if error.state is not SqlState.INVALID_RECURSION or levels == MAX_RECURSION_LEVELS:
                    raise
            transaction.roll_back_to(_SAVEPOINT)
            levels = min(levels * _GROWTH, MAX_RECURSION_LEVELS)
            transaction.set("recursion_levels", str(levels), is_local=True)
    finally:
        transaction.release(_SAVEPOINT)
    if levels != chosen:
        transaction.set("recursion_levels", str(chosen), is_local=True)
    yield from spool.take()
    return result.tag
