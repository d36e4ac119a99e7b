"""Finding the settings that made no difference, so that noise is not taken for a result."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from mppsim.bench.harness.trials import Trial
from mppsim.bench.workloads.sweep_grid import Grid

# These change only how long something takes. They act whenever this counter is above zero.
_PACED_COUNTERS = {
    "netem.link": "link_bytes",
    "gp_interconnect_queue_depth": "link_bytes",
    "anser.fold": "filter_bytes",
    "anser.build_delay_ms": "filter_bytes",
    "anser.pickup_ms_per_mb": "filter_bytes",
    "anser.push_ms_per_mb": "filter_bytes",
}
# Link bytes vary a little with how rows fall into frames, and with the settings' own text.
_LINK_SHARE, _LINK_BYTES = 0.01, 4096
_MEMORY_SHARE = 0.1


def idle_settings(grid: Grid, queries: Sequence[Sequence[Trial]]) -> Iterator[str]:
    """A warning for each setting, or pair of its values, that changed nothing in any query."""
    for name, values in grid.values.items():
        pairs = list(combinations(values, 2))
        idle = [pair for pair in pairs if all(_is_idle(name, pair, trials) for trials in queries)]
        if pairs and idle == pairs:
            yield f"{name} had no effect: the plans, filters and bytes were the same"
            continue
        for value in values:
            if twin := next((pair for pair in idle if pair[1] == value), None):
                yield f'changing {name} from "{twin[0]}" to "{value}" had no effect'


def _is_idle(name: str, values: tuple[str, str], trials: Sequence[Trial]) -> bool:
    # In a grid's order, the nth trials with each value agree on all the other settings.
    varied = [trial for trial in trials if not trial.contender.is_reference]
    left, right = ([t for t in varied if t.contender.settings[name] == value] for value in values)
    return all(_are_alike(name, *pair) for pair in zip(left, right, strict=True))


def _are_alike(name: str, left: Trial, right: Trial) -> bool:
    if left.failure or right.failure:
        return False
    if left.prediction and right.prediction:
        if left.prediction.ms != right.prediction.ms:
            return False
        if not (left.runs and right.runs):
            return True
    if name in _PACED_COUNTERS and left.cost(_PACED_COUNTERS[name]):
        return False
    peaks = [trial.inspected.get("peak_bytes") or 0 for trial in (left, right)]
    if name == "statement_mem" and not math.isclose(*peaks, rel_tol=_MEMORY_SHARE):
        return False
    sent = [trial.cost("link_bytes") or 0 for trial in (left, right)]
    return _work(left) == _work(right) and math.isclose(
        *sent, rel_tol=_LINK_SHARE, abs_tol=_LINK_BYTES
    )


def _work(trial: Trial) -> tuple[object, ...]:
    # A plan gives the size of a bloom filter even where another kind is built.
    plan = [line for line in trial.plan if not line.lstrip().startswith("Bloom Filter")]
    traits = ("kind", "state", "filter_bytes", "density", "rows_pruned", "topology")
    filters = [[row[trait] for trait in traits] for row in trial.filters]
    return plan, filters, trial.cost("filter_bytes")
