"""What this machine has: cores and caches."""

import os
from pathlib import Path

_USUAL_CACHE_BYTES = 2**20  # where the kernel does not say, as in some virtual machines


def _second_level_cache() -> int:
    try:
        size = Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_text()
    except OSError:
        return _USUAL_CACHE_BYTES
    return 1024 * int(size.strip().removesuffix("K"))


CACHE_BYTES = _second_level_cache()  # the largest cache that one core has to itself
CORES = len(os.sched_getaffinity(0))
