"""The environment variables that the coordinator, and so every segment, starts with."""

import os


def server_environment() -> dict[str, str]:
    return {
        # Fresh pages cost more than the work done on them. So glibc keeps one heap, in huge
        # pages, and does not shrink it; `runtime.process.MemoryKeeper` does when there is a lull.
        "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:"
        "glibc.malloc.trim_threshold=68719476736:glibc.malloc.hugetlb=1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        **os.environ,
        # A segment computes on one thread a query.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }
