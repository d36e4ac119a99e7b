"""A process's memory: the statements that share it, and their operators' claims on it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.vector import Vector

# Fractions of a process's share of the cluster's budget. Caches and slack get what all leave.
_ALL_STATEMENTS, _ONE_STATEMENT = 7 / 8, 3 / 4
_LEAST_OF_PROCESS = 1 / 64  # for an operator, even if other statements have taken all
_LEAST_OF_STATEMENT = 1 / 8  # of statement_mem, even if the statement's other operators have


def largest_statement_mem(share: int) -> int:
    return int(share * _ONE_STATEMENT)


class Workspace:
    """One statement's memory in one process. Sizes are in bytes."""

    def __init__(
        self,
        limit: int,
        directory: Path,
        share: int = 2**60,
        reserved: int = 0,
        running: "set[Workspace] | None" = None,
    ) -> None:
        """The workspaces in `running`, which this one joins, divide `share` between them."""
        self.limit = min(limit, largest_statement_mem(share))
        self.directory = directory  # for spill files
        self.share = share
        self.reserved = reserved  # for what no operator claims, such as batches in flight
        self.claimed = 0
        self._running = set() if running is None else running
        self._running.add(self)

    def close(self) -> None:
        self._running.discard(self)

    @property
    def unused(self) -> int:
        """What the process's statements have left. Negative if they are over their share."""
        used = sum(each.reserved + each.claimed for each in list(self._running))
        return int(self.share * _ALL_STATEMENTS) - used

    @property
    def frame_bytes(self) -> int:
        """How much a motion's unread frames may take at a receiver."""
        return max(min(self.limit, self.unused // 4), 0) // 4


class Claim:
    """The bytes that one operator holds. Leaving a `with` gives them back."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.resize(0)

    @property
    def allowance(self) -> int:
        """The most that this claim may be now. It changes as other statements come and go."""
        space = self._workspace
        in_statement = max(
            space.limit - space.claimed + self.size, space.limit * _LEAST_OF_STATEMENT
        )
        in_process = max(space.unused + self.size, space.share * _LEAST_OF_PROCESS)
        return int(min(in_statement, in_process))

    def resize(self, size: int) -> bool:
        """Hold `size` bytes from now on. Whether that is within the allowance."""
        self._workspace.claimed += size - self.size
        self.size = size
        return size <= self.allowance


def bytes_of(vectors: Iterable[Vector]) -> int:
    """About what a copy would take, in which rows that share a string still do."""
    total = 0
    for vector in vectors:
        total += vector.values.nbytes + (0 if vector.nulls is None else len(vector))
        if (pool := vector.pool) is not None:
            rows, whole = len(vector), pool.nbytes + pool.offsets.nbytes
            if rows >= len(pool):
                total += whole
            elif pool.longest <= SHORT_STRING:
                total += whole * rows // len(pool)
            else:
                total += min(whole, pool.bytes_at(vector.values) + pool.offsets.itemsize * rows)
    return total
