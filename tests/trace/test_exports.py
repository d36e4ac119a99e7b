"""Logs that went through gp_toolkit.gp_log_system, gplogfilter or a spreadsheet."""

import codecs
import csv
import io
from pathlib import Path

import psycopg
import pytest

from mppsim.errors import SqlError
from mppsim.trace import read
from mppsim.trace.read import read_trace
from tests.trace.logs import Logs, exchanges

NAMES = """time user database pid thread host port sessiontime transaction session cmdcount segment
slice distxact localxact subxact severity state message detail hint query querypos context debug
cursorpos function file line stack""".split()  # noqa: SIM905
CHOSEN = "logmessage, logsegment, logdebug, logslice, logcmdcount, logtime, logpid, logsession"
SQL = "SELECT \"a|b\",\n  'é;' -- logmessage\n2030-05-06 07:08:09.000001 UTC,"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The rows of two exchanges, and what replay makes of the server's own files."""
    logs = Logs(sql=SQL).delivered()
    logs.command, logs.origin = 4, 100
    logs.timed_out()
    text = "".join(map(logs.text, logs.rows))
    return list(csv.reader(io.StringIO(text))), logs.read(tmp_path_factory.mktemp("logs"))


def saved(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def replayed(directory: Path, content: bytes):
    (directory / "export.csv").write_bytes(content)
    assert read_trace([directory]).notes == []
    return exchanges(directory)


def essence(found):
    return [(it.name, it.sql, it.began, it.times, sorted(map(repr, it.events))) for it in found]


@pytest.mark.parametrize("columns", ["*", CHOSEN])
@pytest.mark.parametrize("options", ["", ", HEADER", ", HEADER, DELIMITER ';', FORCE_QUOTE *"])
def test_a_copy_of_gp_log_system(logs, postgres_dsn, tmp_path, monkeypatch, columns, options):
    monkeypatch.setattr(read, "_CHUNK_BYTES", 1500)
    rows, expected = logs
    definition = ", ".join(f"log{it} {'timestamptz' if 'time' in it else 'text'}" for it in NAMES)
    with psycopg.connect(postgres_dsn) as connection, connection.cursor() as cursor:
        cursor.execute(f"SET TimeZone = 'Asia/Kolkata'; CREATE TEMP TABLE log ({definition})")
        with cursor.copy("COPY log FROM STDIN (FORMAT csv)") as copy:
            copy.write(saved(rows))
        query = f"SELECT {columns} FROM log ORDER BY logtime"
        with cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT csv{options})") as copy:
            content = b"".join(map(bytes, copy))
    assert b":09+05:30" in content and b":09.1+05:30" in content
    assert essence(replayed(tmp_path, content)) == essence(expected)


@pytest.mark.parametrize("padding", ["", " ", "\0" * 300])
def test_the_output_of_gplogfilter(logs, tmp_path, padding):
    rows, expected = logs
    lines = [saved([[*row[:16], f"{row[16]}: ", *row[17:]]], "|") for row in rows]
    assert essence(replayed(tmp_path, padding.join(lines).encode())) == essence(expected)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_an_export_saved_by_a_spreadsheet(logs, tmp_path, delimiter):
    rows, expected = logs
    header = [f"Log{name.title()}" for name in NAMES]
    table = [["Trace, Monday"], [], *([*row[::-1], ""] for row in (header, *rows)), [""] * 31]
    content = codecs.BOM_UTF8 + saved(table, delimiter).encode()
    assert essence(replayed(tmp_path, content)) == essence(expected)


@pytest.mark.parametrize("delimiter", ",;")
def test_a_space_after_each_separator(logs, tmp_path, monkeypatch, delimiter):
    monkeypatch.setattr(read, "_CHUNK_BYTES", 1500)
    rows, expected = logs
    cells = [[saved([[it]], delimiter)[:-2] if it else "" for it in row] for row in rows]
    content = "".join(f"{delimiter} ".join(row) + "\n" for row in cells)
    assert essence(replayed(tmp_path, content.encode())) == essence(expected)


@pytest.mark.parametrize("header", [[], [["logtime", "logcmdcount", "logmessage"]]])
def test_missing_columns_are_named(logs, tmp_path, header):
    rows = [[row[0], row[10], row[18]] for row in logs[0]]
    with pytest.raises(SqlError, match="column logsession, logsegment in"):
        replayed(tmp_path, saved(header + rows).encode())


@pytest.mark.parametrize("time", ["08:09.1", "5/6/2030 7:08", "2030-05-06 07:08:09,125"])
def test_times_that_a_spreadsheet_rewrote_are_refused(logs, tmp_path, time):
    rows = [[f"log{name}" for name in NAMES], *([time, *row[1:]] for row in logs[0])]
    with pytest.raises(SqlError, match=f"could not read the times .* such as '{time}'"):
        replayed(tmp_path, saved(rows).encode())


def test_times_that_were_rounded_to_seconds_are_pointed_out(logs, tmp_path):
    (tmp_path / "export.csv").write_text(saved([it[0][:19], *it[1:]] for it in logs[0]), "utf-8")
    assert "in whole seconds" in read_trace([tmp_path]).notes[0]
