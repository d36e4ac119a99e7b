"""How much an experiment measures."""

from dataclasses import dataclass

from mppsim.bench.report.figures import MB
from mppsim.bench.workloads.options import Keys, Shape

GIGABIT = "rate 1gbit delay 1ms"


@dataclass(frozen=True)
class Scope:
    """The defaults are the source's."""

    is_quick: bool = False
    runs: int = 5  # after one that is discarded
    suite_runs: int = 3  # the same, for Level 3
    probe_rows: int = 20_000_000
    confirming_rows: int = 100_000_000
    confirmed: int = 1  # so many of the winner's best classes, and as many of its worst
    build_keys: tuple[int, ...] = (10_000, 1_000_000, 20_000_000)
    matches: tuple[float, ...] = (1, 50, 99)
    keys: tuple[Keys, ...] = tuple(Keys)
    shapes: tuple[Shape, ...] = tuple(Shape)
    link: str = GIGABIT  # every cell runs on it, and without a throttle
    scale: float = 10
    probes: int = 2_000_000  # this and the next are for Level 1
    bitset_bytes: tuple[int, ...] = (MB, 8 * MB, 64 * MB)


QUICK = Scope(
    is_quick=True,
    runs=2,
    suite_runs=2,
    probe_rows=200_000,
    confirming_rows=400_000,
    build_keys=(10_000, 1_000_000),
    matches=(1,),
    keys=(Keys.SCATTERED,),
    shapes=(Shape.SHUFFLED,),
    scale=0.1,
    probes=50_000,
    bitset_bytes=(MB // 8, MB // 2, MB),
)
QUICK_QUERIES = 3
