"""One filter's exchange under each topology, beside the time of one copy on the link."""

from collections.abc import Sequence
from itertools import product
from statistics import median

from mppsim.bench.join_options import Parts
from mppsim.bench.report import format_bytes, format_ms, format_spread
from mppsim.bench.testbed import Testbed, describe_all
from mppsim.bench.timing import Contender, race
from mppsim.cluster.connection import Connection
from mppsim.errors import SqlError, SqlState
from netem import parse_link

_BYTES_PER_KEY = 1.5
_PROBE_ROWS, _MATCHES = 20_000, 200  # few, so that rows do not compete with the filter for the link
_QUERY = "SELECT count(*) FROM probe JOIN build USING (k)"
# One bloom filter, which is exchanged whatever it costs and however long that takes.
_SETTINGS = {
    "anser.profile": "adaptive",
    "anser.filter_type": "bf_only",
    "anser.min_bytes": "64",
    "anser.exchange": "always",
    "anser.abandon": "never",
    "anser.cost_gate": "off",
    "anser.transfer": "off",
    "anser.timeout_ms": "600000",
    "optimizer_enable_motion_broadcast": "off",
    "optimizer_join_order": "query",
}
_LINE = "{:<22}{:<11}{:>9}{:>15}{:>9}{:>9}{:>11}{:>10}{:>9}  {}"


def run_exchange(
    testbed: Testbed, sizes: Sequence[int], parts: Sequence[Parts], topologies: Sequence[str]
) -> list[dict[str, object]]:
    schema = testbed.scratch_schema()
    common = {"search_path": schema, **_SETTINGS, **testbed.setup.settings}
    variants = {"no filter": {"anser.runtime_filter": "off"}}
    variants |= {name: {"anser.topology": name} for name in topologies}
    sessions = {name: testbed.connect(common | own) for name, own in variants.items()}
    contenders = [_contender(testbed, *item) for item in sessions.items()]
    link = parse_link(sessions["no filter"].sql("SHOW netem.link")[0][0].as_py())
    loader, rows = testbed.loader(schema), []
    loader.sql(f"CREATE SCHEMA {schema}")
    print(describe_all([testbed]), end="\n\n")
    headings = "exchange", "min-max", "one copy", "query", "busiest", "size", "pruned", "topology"
    print(_LINE.format("", "", *headings))
    for size, way in product(sizes, parts):
        _load(loader, round(size / _BYTES_PER_KEY), way)
        case = f"{way} {format_bytes(size)}"
        for timing in race(contenders, _QUERY, testbed.setup.runs):
            name = timing.contender.name
            if timing.failure or any(a[0][0].as_py() != _MATCHES for a in timing.answers):
                raise SqlError(
                    SqlState.DATA_EXCEPTION, f"{name}: {timing.failure or 'wrong answer'}"
                )
            row = {"case": case, "contender": name, "median_ms": timing.median_ms}
            figures = ["", "", "", format_ms(timing.median_ms), "", "", "", ""]
            if name != "no filter":
                (last,) = sessions[name].sql("TABLE anser_last_query").to_pylist()
                if last["rows_pruned"] < _PROBE_ROWS / 2:
                    raise SqlError(SqlState.DATA_EXCEPTION, f"{name}: too few rows were pruned")
                times = [counters["exchange_ms"] for counters in timing.counters]
                copy_ms = link and 1000 * (link.delay + last["filter_bytes"] / (link.rate or 1e99))
                row |= {"exchange_ms": median(times), "one_copy_ms": copy_ms}
                figures[:3] = (
                    format_ms(median(times)),
                    format_spread(times),
                    format_ms(copy_ms or 0),
                )
                figures[4:] = [
                    format_bytes(last["busiest_host_bytes"]),
                    format_bytes(last["filter_bytes"]),
                    last["rows_pruned"],
                    f"{last['topology']}, {last['kind']}",
                ]
            print(_LINE.format(case, name, *figures), flush=True)
            rows.append({"exchange_ms": None, "one_copy_ms": None} | row)
    return rows


def _contender(testbed: Testbed, name: str, connection: Connection) -> Contender:
    return testbed.contender(name, connection)


def _load(loader: Connection, keys: int, parts: Parts) -> None:
    """`home` equals `k`, which the planner cannot know. So with ORed parts it moves the build
    side, and has the filter made before that, but no build row crosses the link."""
    key = "n * 2654435761::bigint % 1099511627791"
    loader.sql(
        f"DROP TABLE IF EXISTS build, probe;"
        f"CREATE TABLE build AS SELECT {key} AS k, {key} AS home "
        f"FROM generate_series(1, {max(keys, _MATCHES)}) n "
        f"DISTRIBUTED BY ({'k' if parts is Parts.PARTITIONED else 'home'});"
        f"CREATE TABLE probe AS SELECT CASE WHEN n <= {_MATCHES} THEN {key} ELSE -n END AS k "
        f"FROM generate_series(1, {_PROBE_ROWS}) n DISTRIBUTED RANDOMLY;"
        "ANALYZE build; ANALYZE probe"
    )
