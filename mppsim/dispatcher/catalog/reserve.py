"""Disk space set aside, so that a commit that frees space can be written to a full disk."""

import os
from contextlib import suppress
from pathlib import Path

# Dropping or emptying a table changes a few pages of the catalog.
_BYTES_PER_RELATION = 4096
_LEAST_BYTES = 2**19


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path = path

    def refill(self, relations: int) -> None:
        """Take as much of what is missing as the disk has."""
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            missing = _LEAST_BYTES + relations * _BYTES_PER_RELATION - file.tell()
            if missing > 0:
                file.write(os.urandom(missing))  # a file system might compress zeros away

    def give_up(self) -> None:
        with suppress(OSError):
            os.truncate(self._path, 0)
