"""What a report must say about the machine and the software, for it to be repeatable."""

import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import llvmlite.binding as llvm
import psutil

import mppsim
from mppsim.bench.report.figures import GB


def describe_environment() -> dict[str, str]:
    """Of the machine that runs the command."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "pyarrow"))
    return {
        "mppsim": _release(),
        "Compiler": f"LLVM {'.'.join(map(str, llvm.llvm_version_info))} through numba, for the "
        "host's CPU, without bounds checks",
        "Software": f"Python {platform.python_version()}, {libraries}, {platform.system()}",
        "CPU": f"{os.cpu_count()} cores of {platform.machine()} {llvm.get_host_cpu_name()}",
        "Caches": _caches() or "not reported",
        "Memory": f"{psutil.virtual_memory().total / GB:.0f} GB",
    }


def _release() -> str:
    root = Path(mppsim.__file__).parents[1]
    if not (root / ".git").exists():
        return version("mppsim")
    command = ["git", "-C", str(root), "describe", "--always", "--dirty"]
    return f"commit {subprocess.run(command, capture_output=True, text=True).stdout.strip()}"


def _caches() -> str:
    found = []
    for size in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")):
        level, kind = (size.with_name(name).read_text().strip() for name in ("level", "type"))
        if kind != "Instruction":
            found.append(f"L{level} {size.read_text().strip().replace('K', ' k')}B")
    return ", ".join(found)
