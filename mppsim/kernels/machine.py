"""What this machine has: cores and caches."""

import os
from pathlib import Path


def _cache_size(index: int, usual: int) -> int:
    """`usual` is for where Linux does not say, as in some virtual machines."""
    try:
        size = Path(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size").read_text()
    except OSError:
        return usual
    return 1024 * int(size.strip().removesuffix("K"))


L1_CACHE_BYTES = _cache_size(0, usual=2**16)  # for data
CACHE_BYTES = _cache_size(2, usual=2**20)  # L2: the largest cache that one core has to itself
CORES = len(os.sched_getaffinity(0))
