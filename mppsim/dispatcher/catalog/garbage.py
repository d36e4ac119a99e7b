"""Table files that are no longer part of any table, and the readers that still need them."""

import threading
from collections.abc import Collection, Iterable
from typing import Protocol

from mppsim.dispatcher.catalog.database import Files

FileName = tuple[int, str]  # a segment, and a name in its directory


class HasFiles(Protocol):
    @property
    def files(self) -> Files: ...


def names_of(files: Files) -> set[FileName]:
    return {(segment, file.name) for segment, entries in enumerate(files) for file in entries}


def files_without(files: Files, names: Collection[FileName]) -> Files:
    return [
        [file for file in entries if (segment, file.name) not in names]
        for segment, entries in enumerate(files)
    ]


class Garbage:
    """A retired file can be removed once no pin holds it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._retired: set[FileName] = set()
        self._pinned: dict[Pin, Collection[HasFiles]] = {}
        # Retired files that were found pinned. They are looked at again when that pin changes.
        self._spared: dict[Pin, set[FileName]] = {}

    def retire(self, names: Iterable[FileName]) -> None:
        with self._lock:
            self._retired.update(names)

    def take(self) -> set[FileName]:
        """The files that nobody can read any more. Each is returned once."""
        if not self._retired:
            return set()
        with self._lock:
            dead, self._retired = self._retired, set()
            for pin, holders in self._pinned.items():
                for holder in holders:
                    if needed := dead & names_of(holder.files):
                        self._spared.setdefault(pin, set()).update(needed)
                        dead -= needed
        return dead

    def move(self, pin: "Pin", holders: Collection[HasFiles]) -> None:
        with self._lock:
            self._retired.update(self._spared.pop(pin, ()))
            if holders:
                self._pinned[pin] = holders
            else:
                self._pinned.pop(pin, None)


class Pin:
    """Keeps files on the disk. `hold` is safe only for files that are live or already pinned."""

    def __init__(self, garbage: Garbage) -> None:
        self._garbage = garbage
        self._holds = False

    def hold(self, holders: Collection[HasFiles]) -> None:
        """Hold these files instead of the earlier ones."""
        if holders or self._holds:
            self._garbage.move(self, holders)
            self._holds = bool(holders)

    def release(self) -> None:
        self.hold(())

    def __enter__(self) -> "Pin":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
