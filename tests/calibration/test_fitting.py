"""Times made by an engine with known prices must give those prices back."""

import random

import pytest
from msgspec.structs import replace

from mppsim.calibration.fitting import FITTED, SCALED, fit
from mppsim.calibration.scoring import Case, scores
from mppsim.plan.nodes import Site
from mppsim.prediction.target import target_of
from mppsim.prediction.work import Kind, Operator, Work
from mppsim.prices.engine_file import engine_text
from mppsim.prices.engines import engine_of
from mppsim.settings import Settings

TESTS = {"numeric_division": 0.8, "text_function": 2.5}
CHANGES = {"scan_row": 5.0, "scan_batch_row": 5.0} | TESTS


def with_changed_prices(base, **others):
    changed = {
        name: replace(figure, ns=figure.ns * CHANGES.get(name, 2.0))
        for name, figure in base.prices.items()
    }
    return replace(base, prices=changed, **others)


def timed_scans(truth, count, workers=(1,)):
    randoms = random.Random(count)
    for at in range(count):
        settings = {"target.engine": truth.name, "target.workers": workers[at % len(workers)]}
        tests = {name: randoms.choice([0, 0, 1, 3]) for name in TESTS}
        rows = 10 ** randoms.uniform(6, 9)
        scan = Operator(
            kind=Kind.SCAN, number=1, title="", rows=0, examined=rows, per_examined=tests
        )
        top = Operator(
            kind=Kind.GATHER, number=2, title="", rows=0, inputs=(scan,), site=Site.COORDINATOR
        )
        case = Case(str(at), Work((top,)), target_of(Settings(settings), 4, 1), 0)
        yield case._replace(ms=case.predicted_by(truth).ms * randoms.lognormvariate(0, 0.02))


@pytest.mark.parametrize(
    ("name", "scan"),
    [("postgres", "scan_row"), ("cloudberry", "scan_row"), ("mppsim", "scan_batch_row")],
)
def test_finds_the_prices_despite_a_disturbed_run(name, scan):
    base = engine_of(name)
    truth = with_changed_prices(base)
    disturbed, *cases = timed_scans(truth, 40)
    engine = fit([disturbed._replace(ms=10 * disturbed.ms), *cases], base, "Made up.")
    for price in (scan, *TESTS):
        found = engine.prices[price]
        assert found.ns == pytest.approx(truth.prices[price].ns, rel=0.1)
        assert found.source == FITTED and found.within < 1.2
    unused = engine.prices["sort_comparison"]
    assert unused.source == SCALED and unused.within >= 2
    assert 1.3 < unused.ns / base.prices["sort_comparison"].ns < 3
    assert engine.prices["send_byte"] == base.prices["send_byte"]
    assert all(each.is_in_range for each in scores(timed_scans(truth, 9), engine))


@pytest.mark.parametrize("cores", [0, 2])
def test_finds_the_cores_that_parallel_workers_share(cores):
    base = engine_of("postgres")
    cases = list(timed_scans(with_changed_prices(base, cores=cores), 20, workers=(1, 4)))
    assert fit(cases, base, "Made up.").cores == cores


def test_the_file_reads_back_as_the_engine(tmp_path):
    base = engine_of("cloudberry")
    engine = fit(list(timed_scans(with_changed_prices(base), 1)), base, 'A "b"\\ é\x7f\n[c]')
    (path := tmp_path / "mine.toml").write_text(engine_text(engine, base), "utf-8")
    read = engine_of(str(path))
    assert (read.name, read.prices, read.has_segments) == ("mine", engine.prices, True)
    assert read.sources[FITTED] == 'A "b"\\ é[c]'
