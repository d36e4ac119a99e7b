"""How a server process prepares itself, and gives memory back."""

import ctypes
import gc
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mppsim.columns import effort
from mppsim.columns.rows import rows_where
from mppsim.executor.functions.catalog import FUNCTIONS
from mppsim.executor.workspace import Workspace
from mppsim.interrupts import CHECK_SECONDS
from mppsim.microbench import functions as benchmarks
from mppsim.plan.interrupts import check_interrupt
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.machine_memory import anonymous_bytes, measuring_interval

# Binding, planning and running all recurse over a statement, whose depth the parser bounds.
_RECURSION_LIMIT = 20_000
_STACK_BYTES = 256 * 2**20  # address space only, until it is used
_IDLE_SECONDS = 5.0
_TURN_SECONDS = 10.0  # then the turn passes on, in case its holder is blocked
_TEXT_COPIES = 3  # a huge text, and what the functions that read it make
_LEAST_ROOM = 512 * 2**20  # for large values, which may use what other processes leave


def prepare() -> None:
    """Call once everything is imported."""
    FUNCTIONS.update(benchmarks.FUNCTIONS)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files % 2**32, 2**16), most_files))
    rows_where(np.zeros(1, np.bool_))  # numba's first call costs as much as a hundred later ones
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


class MemoryKeeper:
    """Decides when a process returns freed memory to the system. Reusing it costs no page faults,
    so it is kept until the process has used half of its share of the budget, or has been idle."""

    def __init__(self) -> None:
        self.workspaces: set[Workspace] = set()  # of the statements that are running
        self.share = 2**60  # bytes; each statement tells it
        self._idle_bytes = anonymous_bytes()
        self._trimmed_bytes = 0  # what was left after the last trim, unless a statement has ended
        self._used = threading.Event()
        self._last_use = 0.0
        self._lock = threading.Lock()
        self._turn = (0, 0.0)  # the thread that may make huge texts, and until when
        if sys.platform == "linux":
            effort.make_room = self._make_room
            threading.Thread(target=self._trim_when_due, daemon=True).start()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._note_use()
        try:
            yield
        finally:
            self.end_turn()
            self._trimmed_bytes = 0
            self._note_use()

    def end_turn(self) -> None:
        """Call before this thread waits for anything: others may be waiting to make huge texts."""
        if self._turn[0] == threading.get_ident():
            self._turn = (0, 0.0)

    def _make_room(self, size: int) -> None:
        """One statement at a time may make huge strings: they fill memory between measurements."""
        while not self._take_turn():
            time.sleep(CHECK_SECONDS)
            effort.checkpoint()
            check_interrupt()
        most = self._idle_bytes + max(self.share, _LEAST_ROOM) - _TEXT_COPIES * size
        if anonymous_bytes() > most:
            _trim()
            if anonymous_bytes() > most:
                raise MemoryError(f"The memory budget has no room for {size >> 20} MB of text.")

    def _take_turn(self) -> bool:
        with self._lock:
            (holder, until), now = self._turn, time.monotonic()
            if holder == threading.get_ident() or until < now:
                self._turn = (threading.get_ident(), now + _TURN_SECONDS)
            return self._turn[0] == threading.get_ident()

    def _note_use(self) -> None:
        self._last_use = time.monotonic()
        if not self._used.is_set():
            self._used.set()

    def _trim_when_due(self) -> None:
        while self._used.wait():
            while self.workspaces or time.monotonic() < self._last_use + _IDLE_SECONDS:
                time.sleep(measuring_interval(self.share))
                most = max(self._idle_bytes + self.share / 2, self._trimmed_bytes + self.share / 16)
                if anonymous_bytes() > most:
                    _trim()
                    self._trimmed_bytes = anonymous_bytes()
            self._used.clear()
            gc.collect()
            _trim()


class Process(NamedTuple):
    """What the statements in one process share."""

    log: CsvLog
    directory: Path  # for spill files
    memory: MemoryKeeper


def _trim() -> None:
    ctypes.CDLL(None).malloc_trim(0)
