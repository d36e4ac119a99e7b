import html
import json
import re

import pytest

from mppsim.settings import STRATEGIES
from tests.support.browser import rendered

QUERY = "SELECT count(*) FROM predict_b b JOIN predict_p p USING (id)"
# One probe row in a hundred has a partner, and both sides cross the link.
JOIN = f"""\ufeffCREATE TABLE predict_b AS SELECT g * 7919::bigint AS id
    FROM generate_series(1, 1000) g DISTRIBUTED RANDOMLY;
CREATE TABLE predict_p AS SELECT g * 7919::bigint % 100000 * 7919 AS id
    FROM generate_series(1, 100000) g DISTRIBUTED RANDOMLY;
SET optimizer_enable_motion_broadcast = off;
EXPLAIN (ANALYZE, COSTS OFF) {QUERY}
"""
# The link is so slow that it decides, whatever the price of a row.
CLUSTER = ("--set=target.segments=4", "--set=target.hosts=4", "--set=target.link=rate 100mbit")
TARGET = (*CLUSTER, "--set=target.scale=1000")


@pytest.fixture
def predict(command, cluster, tmp_path):
    def run(text, *words, status=0):
        (file := tmp_path / "input.sql").write_text(text, "utf-8", newline="\r\n")
        return command("predict", file, "--dsn", cluster().dsn, *words, status=status, cwd=tmp_path)

    return run


def test_every_strategy_is_compared_with_no_filter(predict):
    (it,) = json.loads(predict(JOIN, *TARGET, "--json").stdout)
    assert it["sql"] == QUERY and it["target"].startswith("cloudberry, 4 segments")
    assert it["measured_ms"] > 0
    assert it["predicted_low_ms"] < it["predicted_ms"] < it["predicted_high_ms"]
    assert sum(part["ms"] for part in it["critical_path"]) == pytest.approx(
        it["predicted_ms"], 0.01
    )
    variants = {each["settings"]["anser.strategy"]: each for each in it["variants"]}
    assert variants.keys() == STRATEGIES.keys()
    none, adaptive = variants["none"], variants["adaptive"]
    assert none["filters"] == [] and adaptive["predicted_ms"] == it["predicted_ms"]
    (thinning,) = adaptive["filters"]
    assert thinning["rows_pruned"] == pytest.approx(0.98e8, 0.02)
    assert adaptive["link_bytes"] < none["link_bytes"] / 2
    assert it["advice"].startswith("Use filters: with anser.strategy = ")


def test_a_curve_names_its_break_even_point_and_the_verdict_turns_there(predict):
    words = [*TARGET, "--set", "anser.strategy=anser4", "--set", "anser.max_bytes=64MB"]
    words += ["--against", "none"]
    text = predict(JOIN, *words, "--vary", "anser.min_bytes=64MB,2MB").stdout
    assert re.search(r"(?s)\n +2MB  \.+\|\.*A\n +64MB  A\.*\|", text)
    (point,) = re.findall(r"Break-even for filters: pays up to about \S+ = ([\d.]+)MB", text)
    around = f"anser.min_bytes={point}MB,{float(point) * 1.2}MB"
    (it,) = json.loads(predict(JOIN, *words, "--vary", around, "--json").stdout)
    below, above = (v["speed_up"]["likely"] for v in it["variants"] if v["name"] == "filters")
    assert below > 1 > above and it["break_even"][0]["pays_before"]


def test_a_map_shows_the_winners_and_names_a_point_that_has_none(predict):
    words = ["--vary", "target.scale=1e-4,1000", "--vary", "target.hosts=2,48"]
    text = predict(JOIN, *CLUSTER, *words, "--against", "adaptive").stdout
    assert re.search(r"\n  1e-4 +- [\d.]+x\?? +-\n  1000 +A [\d.]+x +-\n", text)
    assert '"A" adaptive' in text and "target.hosts is 48, but the target has only 4" in text


def test_the_page_keeps_sql_as_text_and_quotes_no_value_of_a_stand_in(predict, tmp_path):
    markup = "'</script><b>$data'"
    text = """CREATE TABLE predict_s AS SELECT 'private' || g % 3 AS word, 424242 + g AS id
        FROM generate_series(0, 50000) g; ALTER TABLE predict_s SET (stand_in = true);
        CREATE TABLE predict_few AS SELECT * FROM predict_s WHERE id % 1000 = 0;"""
    text += f"SELECT count(*), {markup} FROM predict_s s JOIN predict_few f USING (word, id)"
    words = ["--against", "anser4", "--vary", "target.segments=4,64", "--html", "page.html"]
    assert "The rows of predict_s are stand-ins" in predict(text, *words).stdout
    source = (page := tmp_path / "page.html").read_text()
    assert not re.search(r"private|\b424242\b|\b474242\b|src=|href=", source)
    document = rendered(page, "document.querySelectorAll('#alternatives tbody tr')[1].click()")
    assert html.escape(markup, quote=False) in document and "<b>" not in document
    assert ">The rows of predict_s are stand-ins" in document
    assert "In detail: adaptive" in document and document.count("<polyline") == 6
    assert re.search(r">predict_s[^<]*</text><text[^>]*>50,001 \u2192 \d\d\d? rows<", document)
    assert 'class="span processor critical"' in document and ">Seq Scan on predict_s s<" in document


def test_writes_run_once_and_are_undone(predict, cluster):
    cluster().sql("CREATE TABLE predict_kept AS SELECT 1 AS n")
    text = """BEGIN; INSERT INTO predict_kept VALUES (2); COMMIT;
        BEGIN; DELETE FROM predict_kept; ROLLBACK; ROLLBACK; SELECT 1;
        EXPLAIN ANALYZE INSERT INTO predict_kept VALUES (3); COPY predict_kept TO STDOUT;
        SELECT 1 / (count(*) = 3)::int FROM predict_kept;
        DROP TABLE predict_kept; COMMIT"""
    process = predict(text, "--against", "adaptive")
    assert cluster().sql("TABLE predict_kept")[0].to_pylist() == [1]
    cluster().sql("DROP TABLE predict_kept")
    assert "rolled back" in process.stderr and "line 2 reads no table" in process.stderr
    assert "Advice: Use no filter: none is placed under adaptive." in process.stdout


def test_another_servers_settings_are_skipped(predict):
    text = """SET gp_cte_sharing = on; RESET pljava.classpath; RESET ALL;
        CREATE TABLE predict_t AS SELECT 1 AS n; TABLE predict_t"""
    process = predict(text, "--against", "adaptive")
    assert re.findall('line 1 is skipped: .* "(.*)"', process.stderr) == [
        "gp_cte_sharing",
        "pljava.classpath",
    ]
    assert "Advice: " in process.stdout


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("SET check_function_bodies = off; SET anser.stratgy = rpt; TABLE t", [], "anser.stratgy"),
        ("DROP TABLE t", [], "there is no query and no plan in"),
        ("\nTABLE predict_missing", [], 'input.sql:2: relation "predict_missing" does not exist'),
        (JOIN, ["--vary", "target.segments=2,2000"], '"target.segments": "2000"'),
    ],
)
def test_mistakes_get_one_message(predict, text, words, message):
    process = predict(text, *words, status=1)
    assert message in process.stderr and not process.stdout
