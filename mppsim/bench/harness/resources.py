"""Measuring memory and disk from outside, ours or a peer's. A short peak can be missed."""

import multiprocessing
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import psutil

from mppsim.bench.harness.trials import Contender, Trial, race

T = TypeVar("T")
SPILL_BYTES = "spill_bytes"
_DISK_SAMPLE_SECONDS = 0.05


def new_process() -> ProcessPoolExecutor:
    """One worker, which shares no memory with this process."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@contextmanager
def _sampled(read: Callable[[], T], seconds: float) -> Iterator[list[T]]:
    """Another thread adds a reading to the list at once, and then after every so many seconds."""
    samples, done = list[T](), threading.Event()

    def sample() -> None:
        while not (samples and done.wait(seconds)):
            samples.append(read())

    with ThreadPoolExecutor(1) as thread:
        sampling = thread.submit(sample)
        try:
            yield samples
        finally:
            done.set()
    sampling.result()


def memory_samples(pid: int, seconds: float = 0.005) -> AbstractContextManager[list[int]]:
    """The bytes that a process and its descendants hold while the block runs.

    They are proportional set sizes, which count mapped table files, and shared pages once.
    """
    root = psutil.Process(pid)
    processes = [root, *root.children(recursive=True)]
    return _sampled(lambda: sum(each.memory_full_info().pss for each in processes), seconds)


def race_watching_disk(
    contenders: Iterable[Contender], sql: str, runs: int, directory: Path
) -> list[Trial]:
    """As `race`, and adds to each trial the most that the disk in use grew during one run.

    Spill files have no names, so it watches the whole file system. Others' writes count too.
    """
    running = "", 0  # the contender, and the bytes in use when its run began

    def in_use() -> int:
        return shutil.disk_usage(directory).used

    def watched(contender: Contender) -> Contender:
        def before_run() -> None:
            nonlocal running
            contender.before_run()
            running = contender.name, in_use()

        return replace(contender, before_run=before_run)

    with _sampled(lambda: (running, in_use()), _DISK_SAMPLE_SECONDS) as samples:
        trials = race(map(watched, contenders), sql, runs)
    for trial in trials:
        growth = [used - before for (name, before), used in samples if name == trial.contender.name]
        trial.inspected[SPILL_BYTES] = max([0, *growth])
    return trials
