"""A task's variants on one query, predicted for each cluster, as rows for a journal."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from mppsim.bench.harness.saved_work import SavedWork
from mppsim.bench.harness.trials import Assignments, Row
from mppsim.exchange.reports import FilterState
from mppsim.experiments.scope import Cluster
from mppsim.experiments.task import NO_FILTER, Task, Variant
from mppsim.prediction.result import Prediction, ratio_doubts, ratio_range
from mppsim.prediction.work import Kind, operators
from mppsim.prices.engine_file import engine_text
from mppsim.prices.engines import engine_of
from mppsim.settings import ENGINES

Predict = Callable[[Variant, Assignments], Prediction]  # under those settings of the target
_USED = (FilterState.LOCAL, FilterState.DELIVERED)
_FILTER_KINDS = (Kind.PRODUCER, Kind.CONSUMER)


@dataclass(frozen=True)
class Pricer:
    task: Task
    engine: str
    extremes: Sequence[str]  # engine files, with `task.rests_on` at each end of its uncertainty

    def rows(
        self, predict: Predict, variants: Sequence[Variant], clusters: Sequence[Cluster]
    ) -> Iterator[Row]:
        """Each variant is compared with the baseline at its own estimate."""
        for cluster in clusters:
            target = {"target.engine": self.engine, **cluster.settings}
            found = {variant: predict(variant, target) for variant in variants}
            ends = {v: self._at_extremes(p, {**v.settings, **target}) for v, p in found.items()}
            for variant, own in found.items():
                baseline = self.task.variant(self.task.baseline, variant.underestimate)
                ratios = [a / b for a, b in zip(ends[variant], ends[baseline], strict=True)]
                yield {
                    "segments": cluster.segments,
                    "gbit": cluster.gbit,
                    "variant": variant.name,
                    "underestimate": variant.underestimate,
                    "ms": own.ms,
                    **self._against(own, found[baseline], ratios),
                    "to_no_filter": own.ms / found[NO_FILTER].ms,
                    "baseline_rows_pruned": sum(f.rows_pruned for f in found[baseline].filters),
                    **_figures(own),
                }

    def _at_extremes(self, prediction: Prediction, settings: Assignments) -> list[float]:
        saved = SavedWork("", dict(settings), 1, 1, {"": prediction.work})
        return [saved.predict("", {"target.engine": file}).ms for file in self.extremes]

    def _against(self, own: Prediction, baseline: Prediction, at_extremes: list[float]) -> Row:
        ratio, (low, high) = own.ms / baseline.ms, ratio_range(own, baseline)
        doubts = ratio_doubts(own, baseline)
        del doubts["model"]
        if at_extremes:
            low *= min(1, min(at_extremes) / ratio)
            high *= max(1, max(at_extremes) / ratio)
            doubts[self.task.rests_on[0]] = max(abs(math.log(r / ratio)) for r in at_extremes)
        doubt = max(doubts, key=doubts.__getitem__)
        return {"ratio": ratio, "low": low, "high": high, "doubt": doubt}


@contextmanager
def pricer_of(task: Task, name: str) -> Iterator[Pricer]:
    engine = engine_of(name)
    with tempfile.TemporaryDirectory(prefix="mppsim-") as directory:
        files = {Path(directory, f"{n}.toml"): n for n in ((-1, 1) if task.rests_on else ())}
        for file, sign in files.items():
            figures = {price: engine.prices[price] for price in task.rests_on}
            moved = {price: replace(f, ns=f.ns * f.within**sign) for price, f in figures.items()}
            base = engine_of(engine.extends or "") if name not in ENGINES else engine
            text = engine_text(replace(engine, prices=engine.prices | moved), base)
            file.write_text(text, "utf-8")
        yield Pricer(task, name, list(map(str, files)))


def _figures(prediction: Prediction) -> Row:
    filters = prediction.filters
    used = [each for each in filters if each.state in _USED]
    nodes = list(operators(*prediction.work.steps))

    def critical_ms(*kinds: Kind) -> float:
        return sum(prediction.operators[n.number].critical_ms for n in nodes if n.kind in kinds)

    return {
        "link_bytes": prediction.link_bytes,
        "filters": len(filters),
        "filters_used": len(used),
        "filters_in_place": sum(each.topology is None for each in used),
        "filter_bytes": max((each.filter_bytes for each in used), default=0),
        "false_positive_rate": max((each.false_positive_rate for each in used), default=1),
        "rows_pruned": sum(each.rows_pruned for each in filters),
        "rows_scanned": sum(node.examined for node in nodes if node.kind is Kind.SCAN),
        "exchange_ms": sum({each.cond: each.exchange_ms for each in filters}.values()),
        # These three are parts of `ms`.
        "scan_ms": critical_ms(Kind.SCAN),
        "filter_ms": critical_ms(*_FILTER_KINDS),
        "wait_ms": sum(
            span.end_ms - span.start_ms
            for span in prediction.timeline
            if span.is_exchange and span.is_critical
        ),
    }
