"""The rate and delay that the emulated link really gives on this machine."""

from mppsim.bench.harness.testbed import Testbed
from mppsim.bench.harness.trials import Trial, race, require_success
from mppsim.bench.report.text_table import TextTable
from netem import parse_link

_RATES_MBIT, _DELAYS_MS = [10, 100, 1e3], [0.2, 1, 5, 20]  # unless the user gives a link
_SECONDS = 0.5  # of traffic for each rate
_MOST_ROWS = 20_000_000
_SHORT_RUNS = 5  # so many times more runs for a delay, which takes little time


def report_link(testbed: Testbed) -> None:
    schema, loader = testbed.scratch_loader()
    session, runs = testbed.session(schema), testbed.setup.runs
    rates, delays = _RATES_MBIT, _DELAYS_MS
    if link := parse_link(testbed.link):
        rates = [link.rate * 8e-6] if link.rate else []
        delays = [link.delay * 1000] if link.delay else []
    print(f"{testbed.describe('varied')}\nMedians of {runs} runs or more.\n")
    table = TextTable(["", "set", "measured", "error"], widths=[14, 8, 8, 8])

    def gather(rows: int, links: list[str], runs: int) -> list[Trial]:
        """Bring so many rows of 64 bits to the coordinator, which sends none on."""
        loader.sql(
            "DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT random() AS x "
            f"FROM generate_series(1, {rows}) DISTRIBUTED RANDOMLY"
        )
        contenders = session.contenders({link or "no link": {"netem.link": link} for link in links})
        trials = race(contenders, f"SELECT x FROM t OFFSET {rows}", runs)
        require_success(trials)
        return trials

    def show(name: str, wanted: float, measured: float) -> None:
        table.print([[name, f"{wanted:g}", f"{measured:.2f}", f"{measured / wanted - 1:+.1%}"]])

    for megabits in rates:
        (trial,) = gather(
            min(int(megabits * 1e6 / 64 * _SECONDS), _MOST_ROWS), [f"rate {megabits:f}mbit"], runs
        )
        show("rate, Mbit/s", megabits, 8 * (trial.cost("link_bytes") or 0) / trial.median_ms / 1000)
    plain, *delayed = gather(1, ["", *(f"delay {ms:f}ms" for ms in delays)], _SHORT_RUNS * runs)
    for ms, trial in zip(delays, delayed, strict=True):
        show("delay, ms", ms, (trial.median_ms - plain.median_ms) / 2)  # out and back
