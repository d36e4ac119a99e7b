"""The environment variables that the coordinator, and so every segment, starts with."""

import os

# A segment computes on one thread a query.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_ALLOCATORS = {
    # Fresh pages cost more than the work done on them. So glibc keeps one heap, in huge
    # pages, and does not shrink it; `runtime.process.MemoryKeeper` does when there is a lull.
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:"
    "glibc.malloc.trim_threshold=68719476736:glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def tuning() -> dict[str, str]:
    """The variables that are ours. The user's choice of allocator stands."""
    return {name: os.environ.get(name, value) for name, value in _ALLOCATORS.items()} | _ONE_THREAD


def server_environment() -> dict[str, str]:
    return {**os.environ, **tuning()}
