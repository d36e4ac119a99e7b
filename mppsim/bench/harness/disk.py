"""Measuring the disk that a query takes while it runs."""

import shutil
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Self

from mppsim.bench.harness.trials import Contender

_SECONDS_BETWEEN_SAMPLES = 0.05


class DiskWatch:
    """Spill files have no names, so it watches the whole file system. Others' writes count too."""

    def __init__(self, directory: Path) -> None:
        self.peaks = Counter[str]()  # the most bytes more than before a run, by contender
        self._directory = directory
        self._running = "", self._used()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()

    def watched(self, contender: Contender) -> Contender:
        def before_run() -> None:
            contender.before_run()
            self._running = contender.name, self._used()

        return replace(contender, before_run=before_run)

    def _sample(self) -> None:
        while not self._stop.wait(_SECONDS_BETWEEN_SAMPLES):
            name, before = self._running
            self.peaks[name] = max(self.peaks[name], self._used() - before)

    def _used(self) -> int:
        return shutil.disk_usage(self._directory).used
