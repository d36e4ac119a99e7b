"""The anser_test_bench_* functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mppsim.columns.vector import Vector
from mppsim.executor.functions.site import Implementation, Site, in_python
from mppsim.microbench.measures import bench_add, bench_fold, bench_frame, bench_probe
from mppsim.plan.signatures import RECORDS


def _call(measure: Callable[..., Any], site: Site, rows: int, *args: Vector) -> Vector:
    def run(*row: Any) -> Any:
        result = measure(site.env.settings, *row, site.env.check_interrupt)
        if site.name not in RECORDS:
            return result
        fields = [getattr(result, name) for name in RECORDS[site.name]]
        return f"({','.join('' if field is None else f'{field:.12g}' for field in fields)})"

    return in_python(run, every_row=True)(site, *args)


FUNCTIONS: dict[str, Implementation] = {
    "anser_test_bench_fold": partial(_call, bench_fold),
    "anser_test_bench_add": partial(_call, bench_add),
    "anser_test_bench_probe": partial(_call, bench_probe),
    "anser_test_bench_frame": partial(_call, bench_frame),
}
