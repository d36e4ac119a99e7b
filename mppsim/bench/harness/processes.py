"""Measuring the memory of processes, ours or a peer's."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait

import psutil


def new_process() -> ProcessPoolExecutor:
    """One worker, which shares no memory with this process."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def peak_memory(pid: int, work: Callable[[], object], interval: float = 0.005) -> int:
    """The most that a process and its descendants hold while `work` runs.

    It is the sum of their proportional set sizes, which counts mapped table files, and shared pages
    once. It is sampled every `interval` seconds, so a shorter peak can be missed.
    """
    root = psutil.Process(pid)
    processes = [root, *root.children(recursive=True)]
    peak = 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not peak or wait([running], interval).not_done:
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
        running.result()
    return peak
