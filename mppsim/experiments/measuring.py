"""What the runs of one variant showed here, as a row for a journal."""

import math

from mppsim.bench.harness.trials import Row, Trial, require_success

_LARGEST = ("filter_bytes", "density")  # columns of anser_last_query, over a query's filters
_SUMMED = (
    *("wire_bytes", "rows_checked", "rows_pruned"),
    *("probe_ms", "wait_ms", "pickup_ms", "fold_ms", "exchange_ms"),
)


def measured(trial: Trial) -> Row:
    require_success([trial])
    _, costs, filters = trial.runs[0]
    figures = {
        "variant": trial.contender.name,
        "median_ms": trial.median_ms,
        "runs_ms": " ".join(f"{ms:.2f}" for ms in trial.times),
        "filters": len(filters),
        "states": " ".join(sorted({one["state"] for one in filters})),
        "densities": " ".join(f"{f['density']:.3g}" for f in filters if f["density"] is not None),
        "peak_bytes": costs.get("peak_bytes"),
        **{name: trial.cost(name) for name in ("cpu_ms", "link_bytes")},
        **{name: trial.of_filters(name, max) for name in (*_LARGEST, "busiest_host_bytes")},
        **{name: trial.of_filters(name) or 0 for name in _SUMMED},
    }
    return {name: math.nan if value is None else value for name, value in figures.items()}


def times_of(row: Row) -> list[float]:
    return [float(text) for text in row["runs_ms"].split()]
