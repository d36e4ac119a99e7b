import codecs
import gzip
from pathlib import Path

import pytest

from mppsim.errors import SqlError
from mppsim.trace import read
from mppsim.trace.messages import Step, parse_message
from mppsim.trace.read import read_trace
from tests.trace.logs import Logs, exchanges

TIMES = (5, 18, 1.75, 24.75)
PSQL = """\
LOG:  anser: producer init cond=0 part=0/2 elems=9 payload=99 state=ok  (seg0 slice2 10.0.0.1:7002 pid=11)
LOG:  anser: seg0 published cond=0 part=0/2 bytes=80 cancelled=0 sent=1  (seg0 slice2 10.0.0.1:7002 pid=11)
psql:q.sql:3: LOG:  anser: QD part cond=0 from seg0 (says part 0 of 2) 1/2 bytes=80 -> collecting
NOTICE:  something else
LOG:  00000: anser: seg0 gave up on cond=0 after 5 ms (received 0 of 0 bytes)  (seg0 slice1 10.0.0.1:7002 pid=12)
"""  # noqa: E501


def test_every_wording_is_known():
    for line in Path(__file__).with_name("messages.txt").read_text().splitlines():
        step, text = line.split(" ", 1)
        message = parse_message(f"anser: {text}")
        assert message and message.step is Step[step], text
        assert message.cond in (None, 1), text


def test_an_exchange_has_its_identity_and_times(tmp_path):
    (exchange,) = Logs().delivered().read(tmp_path)
    assert (exchange.session, exchange.command, exchange.cond) == (7, 3, 0)
    assert (exchange.sql, exchange.outcome, exchange.times) == ("SELECT 1", "delivered", TIMES)
    assert exchange.missing_segments == []


@pytest.mark.parametrize("chunk_bytes", [700, 2**22])
def test_interleaved_statements_filters_and_other_messages(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(read, "_CHUNK_BYTES", chunk_bytes)
    sql = 'SELECT "é",\n  1 -- anser: QD delivering cond=9 to 3 subscriber(s)'
    logs = Logs(sql=sql).delivered().delivered(cond=1, scan=6)
    logs.line(1, -1, 0, "a message that quotes a row:\n" + Logs(99).delivered().text(-1))
    logs.session, logs.origin = 8, 0.5
    logs.delivered(pickup=7)
    found = [(it.session, it.cond, it.sql, it.times.total_ms) for it in logs.read(tmp_path)]
    assert found == [(7, 0, sql, 24.75), (7, 1, sql, 27.75), (8, 0, sql, 27.75)]
    for exchange in exchanges(tmp_path):
        assert len(exchange.steps(Step.SCANNED)) == 3
    assert read_trace([tmp_path]).notes == []


def test_a_restarted_cluster_reuses_session_numbers(tmp_path):
    logs = Logs().delivered()
    logs.origin, logs.pid = 60_000, 500
    assert [exchange.times for exchange in logs.delivered().read(tmp_path)] == [TIMES, TIMES]


@pytest.mark.parametrize(
    ("suffix", "rewrite"),
    [
        (".csv.gz", gzip.compress),
        (".csv", lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n")),
        (".csv", lambda data: b"logtime,loguser\n\n" + data.rstrip()),
        (".log", lambda data: data.replace(b"shop", b"caf\xe9")),
    ],
)
def test_other_ways_of_saving_read_the_same(tmp_path, suffix, rewrite):
    logs = Logs(sql="SELECT\n1").delivered()
    for segment in logs.rows:
        (tmp_path / str(segment)).mkdir()
        path = tmp_path / str(segment) / f"log{suffix}"
        path.write_bytes(rewrite(logs.text(segment).encode()))
    (exchange,) = exchanges(tmp_path, path)
    assert (exchange.sql, exchange.times, len(exchange.events)) == ("SELECT\n1", TIMES, 25)


@pytest.mark.parametrize("cut", [3, 12, 60, 150])
def test_a_cut_off_file_is_named_and_read_up_to_the_cut(tmp_path, cut):
    path = Logs().delivered().write(tmp_path) / "seg2.csv"
    path.write_bytes(path.read_bytes()[:-cut])
    trace = read_trace([tmp_path])
    assert trace.notes == [f"{path} is cut off in the middle of its last row, now left out."]
    assert trace.exchange(0).outcome == "incomplete"
    assert trace.exchange(0).times.pickup_ms == 18


def test_a_cut_off_gzip_file_is_named(tmp_path):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(Logs().delivered().text(-1).encode())[:-8])
    trace = read_trace([path])
    assert len(trace) == 1 and "gzip stream ends early" in trace.notes[0]


def test_files_that_cannot_be_read_are_named(tmp_path):
    (tmp_path / "plain.gz").write_text("not gzip")
    for name, cause in (("missing.csv", "No such file"), ("plain.gz", "Not a gzipped")):
        with pytest.raises(SqlError, match=f"{name}.*{cause}"):
            read_trace([tmp_path / name])


def test_unknown_lines_are_counted(tmp_path):
    logs = Logs().delivered().coordinator(1, "QD is new").coordinator(2, "QD is new")
    (note,) = read_trace([logs.write(tmp_path)]).notes
    assert note == "Skipped 2 unknown anser line(s), such as: anser: QD is new"


@pytest.mark.parametrize("segments", [[0], [2], [0, 1, 2]])
@pytest.mark.parametrize("skew", [-5000, -40, 5, 3_600_000])
def test_clocks_that_contradict_causality_are_corrected(tmp_path, segments, skew):
    logs = Logs()
    logs.skew.update(dict.fromkeys(segments, skew))
    trace = read_trace([logs.delivered().write(tmp_path)])
    assert [note.split()[3] for note in trace.notes] == [f"seg{n}" for n in segments]
    assert all(("ahead" in note) == (skew > 0) for note in trace.notes)
    assert trace.exchange(0).times == pytest.approx(TIMES, abs=0.7)


def test_a_clock_that_jumps_is_corrected_where_it_did(tmp_path):
    logs = Logs()
    for logs.command in range(1, 6):
        logs.origin, logs.skew[1] = logs.command * 1000, 80 * (logs.command == 5)
        logs.delivered()
    assert [it.times for it in logs.read(tmp_path)] == [pytest.approx(TIMES, abs=0.7)] * 5
    assert "In 1 case(s)" in read_trace([tmp_path]).notes[0]


def test_numeric_time_zones_need_no_correction(tmp_path):
    logs = Logs()
    logs.skew[1], logs.zones[1] = -5.5 * 3_600_000, "-0530"
    trace = read_trace([logs.delivered().write(tmp_path)])
    assert (trace.notes, trace.exchange(0).times) == ([], TIMES)


def test_psql_output_is_split_into_statements(tmp_path):
    path = tmp_path / "psql.out"
    path.write_text(f"shop=# SELECT a\nshop-# FROM t;\n{PSQL} a\n(1 row)\n{PSQL}{PSQL}")
    found = exchanges(path)
    assert [it.sql for it in found] == ["SELECT a\nFROM t;", None, None]
    for exchange in found:
        assert (exchange.outcome, exchange.missing_segments) == ("timed_out", [1])
        assert exchange.times == (None,) * 4


def test_the_short_form_is_read(tmp_path):
    path = tmp_path / "short.log"
    path.write_text(
        "seg1  producer init cond=2 part=1/2 elems=5 payload=99 state=ok\n"
        "QD    part cond=2 from seg1 (says part 1 of 2) 2/2 bytes=80 -> complete\n"
        "seg1  received cond=2 bytes=80 cancelled=0\n"
        "seg1  recei"
    )
    (exchange,) = exchanges(path)
    assert (exchange.cond, exchange.outcome, exchange.filter_size) == (2, "delivered", 80)
    assert "cut off" in read_trace([path]).notes[0]
