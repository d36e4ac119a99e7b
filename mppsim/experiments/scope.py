"""How much an experiment measures, and the clusters that it predicts for."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from mppsim.bench.harness.trials import Assignments
from mppsim.bench.report.figures import KB, MB

GIGABIT = "rate 1gbit delay 1ms"
_LINKS = {0: "", 1: GIGABIT, 10: "rate 10gbit delay 100us"}
_SEGMENTS_PER_HOST, _FEWEST_HOSTS = 8, 3


class Cluster(NamedTuple):
    segments: int
    gbit: int  # 0 has everything on one host

    @property
    def hosts(self) -> int:
        return max(self.segments // _SEGMENTS_PER_HOST, _FEWEST_HOSTS) if self.gbit else 1

    @property
    def settings(self) -> Assignments:
        return {
            "target.segments": str(self.segments),
            "target.hosts": str(self.hosts),
            "target.link": _LINKS[self.gbit],
        }

    def __str__(self) -> str:
        return f"{self.segments:,} segments " + (
            f"at {self.gbit} Gbit" if self.gbit else "on a host"
        )


def clusters_of(*segments: int) -> tuple[Cluster, ...]:
    return tuple(Cluster(*each) for each in product(segments, (1, 10)))


CLUSTERS = clusters_of(3, 24, 128)
USUAL = Cluster(24, 10)  # suites are planned for it, and a table of one cluster shows it


@dataclass(frozen=True)
class Scope:
    is_quick: bool = False
    engine: str = "cloudberry"
    runs: int = 5  # after one that is discarded
    link: str = GIGABIT  # of the runs that are timed here
    probe_rows: int = 2_000_000  # here
    target_rows: int = 100_000_000  # the same table in a prediction
    build_keys: tuple[int, ...] = (10_000, 1_000_000, 4_000_000, 20_000_000)
    matches: tuple[float, ...] = (1, 50, 99)  # in percent; only the first is timed here
    filter_bytes: tuple[int, ...] = (8 * KB, 64 * KB, MB, 8 * MB, 64 * MB)  # for `topology`
    depths: tuple[int, ...] = (1, 2, 3, 4)  # this and the next are for `transfer`
    kept: tuple[float, ...] = (0.1, 1, 10, 50, 100)
    suite_queries: int | None = None  # Level 3 takes only so many of each suite
    probes: int = 2_000_000  # this and the next are for Level 1
    bitset_bytes: tuple[int, ...] = (MB, 8 * MB, 64 * MB)


QUICK = Scope(
    is_quick=True,
    runs=2,
    probe_rows=100_000,
    build_keys=(10_000, 1_000_000),
    matches=(1,),
    filter_bytes=(8 * KB, MB),
    depths=(1, 2),
    kept=(1,),
    suite_queries=3,
    probes=50_000,
    bitset_bytes=(MB // 8, MB // 2, MB),
)
