"""The cluster's memory budget, and each process's share of it. Sizes are in bytes."""

from collections.abc import Sequence
from typing import NamedTuple

from mppsim.errors import invalid_parameter
from mppsim.runtime.machine_memory import anonymous_bytes, memory_limit
from mppsim.settings import parse_bytes

# An idle process, as measured. Forked segments share one copy of the libraries.
LIBRARY_BYTES = 96 * 2**20
PROCESS_BYTES = 64 * 2**20  # its loaded kernels, threads and connections
_FORKED_BYTES = 80 * 2**20  # of the libraries, what a working segment goes on sharing

_LARGEST_FRACTION = 0.85  # of a machine; the rest is for the kernel, the file cache and clients
_LAST_FRACTION = 0.95
_LEAST_SHARE = 8 * 2**20


class Machine(NamedTuple):
    """One that runs some of the cluster's processes."""

    limit: int  # its memory, or its container's
    processes: int  # that run statements
    idle: int  # what the cluster takes there before any statement runs


def local_machine(segments: int) -> Machine:
    """This one, with the coordinator, the fork server and the segments."""
    return Machine(memory_limit(), segments + 1, 2 * LIBRARY_BYTES + (segments + 1) * PROCESS_BYTES)


def local_memory_used(pids: Sequence[int]) -> int:
    """On `local_machine`, given the segments' pids. The libraries are counted in only one."""
    private = [max(anonymous_bytes(pid) - _FORKED_BYTES, 0) for pid in pids if pid]
    return anonymous_bytes() + LIBRARY_BYTES + sum(private)


class Budget:
    """The budget applies to each machine. All processes get the share that the tightest allows."""

    def __init__(self, machines: Sequence[Machine], wanted: int | None) -> None:
        least = max(each.idle + each.processes * _LEAST_SHARE for each in machines)
        if wanted is not None and wanted < least:
            raise invalid_parameter(
                f"the memory budget must be at least {least >> 20}MB",
                hint="The processes need that much when they are idle. Fewer segments need less.",
            )
        self._machines = machines
        self._totals = [
            min(int(each.limit * _LARGEST_FRACTION), wanted or each.limit) for each in machines
        ]
        self.total = min(self._totals)
        shares = [
            (total - each.idle) // each.processes
            for each, total in zip(machines, self._totals, strict=True)
        ]
        self.share = max(min(shares), _LEAST_SHARE)

    def load(self, used: Sequence[int]) -> float:
        """From what each machine uses: the fraction of the statements' memory, where it is most."""
        return max(
            (size - each.idle) / (each.processes * self.share)
            for each, size in zip(self._machines, used, strict=True)
        )

    def is_exceeded(self, used: Sequence[int]) -> bool:
        """A tiny budget is given leeway: compiling kernels alone can double the idle size."""
        return any(
            size > max(total, min(2 * each.idle, each.limit * _LAST_FRACTION))
            for each, total, size in zip(self._machines, self._totals, used, strict=True)
        )


def parse_budget(text: str | None) -> int | None:
    try:
        return None if text is None else parse_bytes(text)
    except ValueError:
        message, hint = f'invalid memory budget: "{text}"', "Give a size such as 4GB or 1500MB."
        raise invalid_parameter(message, hint) from None
