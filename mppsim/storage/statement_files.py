"""The table files that one statement reads, and the checks that they are still intact."""

import time

from mppsim.plan.tables import FileEntry
from mppsim.storage.store import Store
from mppsim.storage.table_file import MappedFile

# A check is one stat call a file. At this rate, checks take well under 1% of a statement's time.
_SECONDS_BETWEEN_CHECKS_PER_FILE = 0.02


class StatementFiles:
    """A query shares the store's mappings, whose checksums hold until the file system reports a
    change. A failing disk reports none, and damage that is copied gets a good checksum. So a
    statement that `writes` maps its files anew and verifies what it reads, before and after.
    """

    def __init__(self, store: Store, writes: bool) -> None:
        self._store = store
        self._writes = writes
        self._files: dict[str, MappedFile] = {}
        self._last_check = time.monotonic()

    def open(self, entry: FileEntry) -> MappedFile:
        if entry.name not in self._files:
            store = self._store
            self._files[entry.name] = store.map(entry) if self._writes else store.open(entry)
        return self._files[entry.name]

    def check_if_due(self) -> None:
        """Call often: a slow statement or a paused cursor must not read on in a changed file."""
        now = time.monotonic()
        if now - self._last_check > _SECONDS_BETWEEN_CHECKS_PER_FILE * len(self._files):
            self._last_check = now
            for file in self._files.values():
                file.check_unchanged()

    def confirm(self) -> None:
        """Call before reporting success."""
        for file in self._files.values():
            file.check_unchanged()
            if self._writes:
                file.verify_again()
