"""Targets as a session sees them: settings, views and EXPLAIN."""

import pytest

from mppsim import SqlError
from tests.prediction.session import CLOUDBERRY, JOIN

PREDICTED = ["predicted_ms", "predicted_low_ms", "predicted_high_ms", "predicted_link_bytes"]


def test_nothing_is_predicted_without_a_target(here):
    run = here.run(JOIN, {"anser.profile": "classic"})
    assert [run[column] for column in PREDICTED] == [None] * 4
    assert here.filters()[0]["predicted_exchange_ms"] is None
    assert "Predicted Time" not in here.explain(JOIN, {})


def test_measured_and_predicted_figures_stand_apart(here):
    settings = CLOUDBERRY | {"anser.profile": "classic", "target.scale": 10_000}
    run = here.run(JOIN, settings)
    (consumer,) = here.filters()
    assert run["predicted_ms"] > consumer["predicted_exchange_ms"] > 0
    assert consumer["rows_checked"] == 100_000 and consumer["rows_pruned"] > 90_000
    text = "\n".join(here.sql(f"EXPLAIN ANALYZE {JOIN}")[0].to_pylist())
    assert "Target: cloudberry, 2 segments on 2 hosts, no limit on the link, scale 10000" in text
    assert f"Predicted Time: {run['predicted_ms']:.3f} ms" in text and "Execution Time" in text


def test_explain_predicts_from_a_run_with_the_same_rows(here):
    here.sql("CREATE TABLE copied AS TABLE sale")
    sql, slow = "SELECT sum(amount) FROM copied", CLOUDBERRY | {"target.shared_cores": 1}
    assert "Predicted Time" not in here.explain(sql, CLOUDBERRY, "COSTS")
    here.run(sql, CLOUDBERRY)
    remembered = here.explain(sql, slow, "COSTS")["Predicted Time"]
    assert remembered == here.explain(sql, slow)["Predicted Time"]
    here.sql("DELETE FROM copied WHERE id % 2 = 0")
    assert "Predicted Time" not in here.explain(sql, slow, "COSTS")


def test_the_plan_is_the_targets(here):
    def moves(segments):
        settings = CLOUDBERRY | {"target.segments": segments, "target.scale": 100}
        return str(here.explain(JOIN, settings | {"anser.strategy": "none"}, "COSTS"))

    assert "Broadcast Motion" in moves(2)
    assert "Broadcast Motion" not in moves(1024)


def test_an_engine_from_a_file_changes_its_prices_alone(here, tmp_path):
    def scan_ms(ns):
        path = tmp_path / f"{ns}.toml"
        figure = f'scan_row = {{ ns = {ns}, within = 1.1, source = "guess" }}'
        path.write_text(f'\ufeffextends = "cloudberry"\r\n[prices]\r\n{figure}\r\n')
        return here.run("SELECT sum(amount) FROM sale", {"target.engine": path})["predicted_ms"]

    assert scan_ms(3000) - scan_ms(1000) == pytest.approx(50_000 * 2000 / 1e6, rel=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[prices", "could not read the engine"),
        ('name = "x"', "`extends` must be one of"),
        (
            'extends = "postgres"\nprices.typo = {ns = 1, within = 2, source = ""}',
            "no price `typo`",
        ),
        ('extends = "postgres"\nprices.node = {ns = -1, within = 2, source = ""}', ">= 0"),
    ],
)
def test_a_bad_engine_file_is_refused(here, tmp_path, text, message):
    (path := tmp_path / "engine.toml").write_text(text)
    with pytest.raises(SqlError, match=message):
        here.run(JOIN, {"target.engine": path})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target.segments": 1025}, "target.segments"),
        ({"target.segments": 2, "target.hosts": 3}, "only 2 segments"),
        ({"target.engine": "oracle"}, "oracle"),
    ],
)
def test_an_impossible_target_is_refused(here, settings, message):
    with pytest.raises(SqlError, match=message):
        here.run(JOIN, CLOUDBERRY | settings)
