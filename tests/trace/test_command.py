"""`mppsim replay`, as a user runs it."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.browser import rendered
from tests.trace.logs import Logs

SAMPLES = Path(__file__).parents[3] / "shared" / "traces"
EXAMPLE = Path(__file__).parents[2] / "examples/trace.csv.gz"
MARKUP = "SELECT '</script><script>document.title=1</script><b>\x1b[2J' -- \"data goes here\""


def replay(*arguments, status=0):
    command = [sys.executable, "-m", "mppsim", "replay", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result.stderr if status else result.stdout


@pytest.fixture
def many(tmp_path):
    logs = Logs()
    for number in range(1, 31):
        logs.session, logs.command, logs.origin = 1 + number % 2, number, 2000 * number
        logs.sql = f"SELECT {number} AS n"
        logs.timed_out() if number == 5 else logs.delivered(pickup=number)
    return logs.write(tmp_path)


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample traces are not here")
def test_the_published_exchange():
    (it,) = json.loads(replay(SAMPLES / "three-segments", "--json", "--segments", 3))
    assert (it["total_ms"], it["pickup_ms"], it["outcome"]) == (34.0, 21.4, "delivered")
    assert "largest share is the coordinator's serial pickup" in it["diagnosis"][0]
    assert it["predicted"]["total_ms"] == pytest.approx(34.0, rel=0.05)
    assert "delivered" in replay(SAMPLES / "readme-excerpt.log")


def test_the_example_trace_is_explained_and_predicted():
    text = replay(EXAMPLE, "--segments", 32)
    assert "NOTICE" not in text and text.count("\n  delivered, ") == 2
    star, peer = json.loads(replay(EXAMPLE, "--json", "--segments", 32))
    assert (star["topology"], star["hops"], peer["topology"]) == ("star", [], "peer")
    assert sum(hop["chunk"] is not None for hop in peer["hops"]) == 4 * 3
    assert star["predicted"]["busiest_host_bytes"] > 32 * star["filter_bytes"]
    assert peer["predicted"]["busiest_host_bytes"] < 1.1 * peer["filter_bytes"]


def test_many_exchanges_are_summarized_worst_first(many):
    text = replay(many, "--top", 3)
    assert "30 exchanges: 1 timed out, 29 delivered." in text
    assert re.findall(r"SELECT (\d+)", text) == ["5", "30", "29", "5"]


def test_exchanges_can_be_picked(many):
    picked = json.loads(replay(many, "--json", "--session", 2, "--sql", "select 2"))
    assert [it["command"] for it in picked] == [21, 23, 25, 27, 29]
    assert "none of the trace's 30" in replay(many, "--command", 99, status=1)


def test_a_prediction_stands_beside_the_record(tmp_path):
    text = replay(
        Logs().delivered().write(tmp_path), "--segments", 128, "--set=anser.min_bytes=64MB"
    )
    assert re.search(r"through the coordinator +7\.0 MiB +18\.7 GiB", text)
    assert re.search(r"pickup +18\.0 ms +768\.0 to 48,9\d\d\.\d ms", text)
    assert "adaptive would move" in text and "Fitted" in text and "Assumed" in text


def test_a_plug_in_topology_is_predicted_on_hosts(tmp_path):
    options = [Logs().delivered().write(tmp_path), "--json", "--segments=16", "--hosts=4"]
    ring = Path(__file__).parents[2] / "examples/ring.py"
    (it,) = json.loads(replay(*options, "--plugin", ring, "--set=anser.topology=ring"))
    assert (it["predicted"]["topology"], it["predicted"]["coordinator_bytes"]) == ("ring", 0)
    assert it["predicted"]["busiest_host_bytes"] == pytest.approx(1.5 * 2**20, rel=0.01)
    assert "cannot be on 17 hosts" in replay(*options, "--hosts=17", status=1)


def test_bad_input_names_its_cause(tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    assert "SET anser.debug = on" in replay(tmp_path, status=1)
    assert "not a rate" in replay(Logs().delivered().write(tmp_path), "--link=rate x", status=1)


def test_perfetto_gets_a_track_for_each_process(tmp_path):
    text = replay(Logs(sql=MARKUP).delivered().write(tmp_path), "--perfetto", tmp_path / "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert len({event["tid"] for event in events if event["ph"] == "X"}) == 7
    pickups = [(event["ts"], event["dur"]) for event in events if event["name"] == "pickup"]
    assert pickups == [(5000, 6000), (11000, 6000), (17000, 6000)]
    assert "\x1b" not in text and r"\x1b[2J" in text


def test_the_page_has_a_line_and_a_row_for_every_hop(tmp_path):
    options = ["--command", json.loads(replay(EXAMPLE, "--json"))[1]["command"]]
    (it,) = json.loads(replay(EXAMPLE, *options, "--json", "--html", tmp_path / "page.html"))
    document = rendered(tmp_path / "page.html")
    assert document.count('<line class="hop ') == document.count(" \u2192 ") == len(it["hops"]) > 0


def test_the_page_draws_and_zooms_and_keeps_log_text_as_text(tmp_path):
    page, picture = tmp_path / "page.html", tmp_path / "page.png"
    replay(Logs(sql=MARKUP).delivered().write(tmp_path), "--html", page)
    document = rendered(page, "document.getElementById('zoom-in').click()")
    assert "<title>mppsim replay</title>" in document and "<b>" not in document
    assert f'<pre id="sql">{html.escape(MARKUP, quote=False)}</pre>' in document
    assert document.count('class="span pickup"') == 3
    assert re.findall(r'class="tick"[^>]*>(\d+) ms', document)[0] == "8"
    assert picture.stat().st_size > 10_000  # a blank page is far smaller


def test_explaining_a_trace_does_not_load_the_compiler():
    """Loading numba takes as long as all the rest."""
    code = "import sys, mppsim.trace.replay; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_live_run_is_shown_beside_the_prediction(tmp_path):
    text = replay(Logs().delivered().write(tmp_path), "--segments", 2, "--live")
    assert re.search(r"recorded +predicted +live\n +segments +3 +2 +2\n", text)
    assert re.search(r"bytes out +3.0 MiB +2.0 MiB +2.0 MiB\n", text)
