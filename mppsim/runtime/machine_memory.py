"""How much memory this machine or container has, and how much of it a process uses."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

import psutil

_LIMIT_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max", "memory.high"]}
_process = lru_cache(psutil.Process)  # making one costs several times as much as measuring it


def memory_limit(process: Path = Path("/proc/self")) -> int:
    """The machine's memory, or the lowest limit of the process's cgroups and their ancestors."""
    limits = [file.read_text().strip() for file in _limit_files(process) if file.exists()]
    return min([psutil.virtual_memory().total, *[int(text) for text in limits if text != "max"]])


def anonymous_bytes(pid: int | None = None) -> int:
    """The resident memory that the kernel cannot take back, as it can mapped files. 0 if gone."""
    try:
        memory = _process(pid or os.getpid()).memory_info()
    except psutil.NoSuchProcess:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))


def measuring_interval(share: int) -> float:
    """Seconds between measurements of a process. A larger `share` of memory fills more slowly."""
    return min(max(share / 2**33, 0.05), 0.5)


def _limit_files(process: Path) -> Iterator[Path]:
    """The formats are in cgroups(7) and proc_pid_mountinfo(5)."""
    if not (process / "cgroup").exists():
        return
    groups = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, filesystem = line.partition(" - ")
        (root, mount_point), kind = mount.split()[3:5], filesystem.split()[0]
        if kind in groups:
            # A container sees only its own part of the hierarchy, which starts at `root`.
            inside = groups[kind].relative_to(root if groups[kind].is_relative_to(root) else "/")
            for group in (inside, *inside.parents):
                yield from (Path(mount_point, group, name) for name in _LIMIT_FILES[kind])
