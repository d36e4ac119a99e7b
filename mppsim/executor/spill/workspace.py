"""One statement's memory in one process, and the operators' claims on it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import psutil

from mppsim.columns.vector import Vector

# An operator gets this part of the limit even if those that came before it have taken all.
_LEAST_SHARE = 8


def default_limit(segments: int) -> int:
    """The segments share half of the machine's memory. Tables and other statements get the rest."""
    return int(psutil.virtual_memory().total) // 2 // segments


class Workspace:
    def __init__(self, limit: int, directory: Path) -> None:
        self.limit = limit  # bytes
        self.directory = directory  # for spill files
        self.claimed = 0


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
        limit, others = self._workspace.limit, self._workspace.claimed - self.size
        return max(limit - others, limit // _LEAST_SHARE)

    def resize(self, size: int) -> bool:
        """Hold `size` bytes from now on. Whether that is within the allowance."""
        self._workspace.claimed += size - self.size
        self.size = size
        return size <= self.allowance


def bytes_of(vectors: Iterable[Vector]) -> int:
    """About what a copy would take. Strings are taken to be of their pool's mean length."""
    total = 0
    for vector in vectors:
        total += (
            vector.values.nbytes if vector.nulls is None else vector.values.nbytes + len(vector)
        )
        if (pool := vector.pool) is not None:
            strings = len(pool)
            whole = int(pool.offsets[-1] - pool.offsets[0]) + pool.offsets.nbytes
            total += whole * min(len(vector), strings) // strings
    return total
