"""How often real filters prune within the range that is advised from the unfiltered plan alone.

python -m tests.server_plans.scoring DSN SCHEMA QUERY.sql...
"""

import json
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import mppsim
from mppsim.prediction.predict import predict
from mppsim.server_plans import PruningRange, pruning_ranges, read_plans
from mppsim.settings import STRATEGIES, Settings
from tests.server_plans.as_cloudberry import as_cloudberry

# A filter that pauses or is never built does not show what it can prune.
ALWAYS_PROBING = {"anser.pause_probing": "off", "anser.lazy_build": "off"}


class Compared(NamedTuple):
    advised: PruningRange | None  # None if the advice has no such filter
    pruned: int | None  # None if the real plan has none
    segments: int

    @property
    def is_within(self):
        low, high, _, _ = self.advised
        return low - self.segments <= self.pruned <= high + self.segments  # rows are rounded


def explain(session, sql, strategy, format="JSON"):
    for name, value in ({"anser.strategy": strategy} | ALWAYS_PROBING).items():
        session.sql(f"SET {name} = {value}")
    return "\n".join(session.sql(f"EXPLAIN (ANALYZE, FORMAT {format}) {sql}")[0].to_pylist())


def compare(session, sql, strategies, table_rows):
    """By strategy. It is left out if it has another plan apart from its filters."""
    (unfiltered,) = json.loads(explain(session, sql, "none"))
    segments = session.sql("TABLE gp_segment_configuration").num_rows - 1
    (plan,) = read_plans(as_cloudberry(unfiltered, segments, table_rows))
    found = {}
    for strategy in strategies:
        (filtered,) = json.loads(explain(session, sql, strategy))
        if _outline(filtered["Plan"]) != _outline(unfiltered["Plan"]):
            continue
        real, advised = defaultdict(list), defaultdict(list)
        for row in sorted(session.sql("TABLE anser_last_query").to_pylist(), key=_number):
            real[_ends(row["source"], row["target"])].append(row["rows_pruned"])
        settings = {"anser.strategy": strategy, "target.engine": "mppsim"} | ALWAYS_PROBING
        target = plan.target(Settings().set_all(settings))
        predictions = [predict(work, target) for work in plan.with_filters(target)]
        ranges = pruning_ranges(predictions)
        for each in sorted(predictions[1].filters, key=lambda each: each.cond):
            advised[_ends(each.source, each.target)].append(ranges[each.number])
        found[strategy] = [
            Compared(*pair, segments)
            for ends in real.keys() | advised.keys()
            for pair in _paired(advised[ends], real[ends])
        ]
    return found


def _ends(*names):
    return tuple(re.sub(r" \(\w+\)", "", name) for name in names)  # without aliases


def _number(row):
    return row["cond"]


def _paired(advised, real):
    if len(advised) == len(real):
        return zip(advised, real, strict=True)
    return [*((each, None) for each in advised), *((None, each) for each in real)]


def _outline(node):
    below = node.get("Plans", ())
    if node["Node Type"] == "Sequence":
        below = [each for each in below if each["Node Type"] != "Custom Scan"]
    own = [] if node["Node Type"] in ("Custom Scan", "Sequence") else [node["Node Type"]]
    return [*own, *filter(None, [node.get("Alias")]), *(n for b in below for n in _outline(b))]


def main(dsn, schema, *files):
    found = defaultdict(list)
    with mppsim.connect(dsn) as session:
        session.sql(f"SET search_path = {schema}")
        names = session.sql("SELECT tablename FROM pg_tables WHERE schemaname = $1", [schema])[0]
        sizes = {
            t: session.sql(f"SELECT count(*) FROM {t}")[0][0].as_py() for t in names.to_pylist()
        }
        for file in files:
            strategies = [name for name in STRATEGIES if name != "none"]
            for strategy, filters in compare(
                session, Path(file).read_text(), strategies, sizes
            ).items():
                found[strategy] += filters
    print("strategy, filters in both, within, median width, only advised, only real")
    for strategy, filters in found.items():
        both = [each for each in filters if None not in each]
        widths = [each.advised.high_share - each.advised.low_share for each in both] or [0]
        lone = (sum(each[at] is None for each in filters) for at in (1, 0))
        within = sum(each.is_within for each in both)
        print(strategy, len(both), within, f"{statistics.median(widths):.3f}", *lone, sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
