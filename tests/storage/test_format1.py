"""A directory that an earlier mppsim wrote is migrated, and still means the same."""

import json
import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

import mppsim
from tests.faults.harness import stray_files
from tests.support.dialect import without_distribution
from tests.support.old_directories import script_of, unpack

RELATIONS = ["everything", "paired", "copied", "scattered", "kinds"]
LATER_RELATIONS = ["typed", "parted", "parted_low", "parted_high", "copies", "moods"]


@contextmanager
def started(directory):
    with (
        mppsim.Cluster(data_dir=directory) as cluster,
        psycopg.connect(cluster.dsn, autocommit=True) as connection,
    ):
        yield connection


def old_files(directory):
    return sorted(directory.glob("seg*/tables/*.arrow"))


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    directory = unpack("format1", tmp_path_factory.mktemp("format1"))
    with started(directory) as connection:
        assert not old_files(directory)
        assert json.loads((directory / "mppsim.json").read_text())["format"] == 2
        yield connection


@pytest.fixture(scope="module")
def check_rows(postgres):
    """That they are those which PostgreSQL makes of the same scripts."""
    for name in ("format1", "format1_objects"):
        postgres.execute(without_distribution(script_of(name)))

    def check(db, schema, relations):
        for relation in relations:
            query = f"SELECT * FROM {schema}.{relation} ORDER BY 1"
            # As text, because the driver gets our inet as a string.
            ours, theirs = (
                [[*map(str, row)] for row in it.execute(query)] for it in (db, postgres)
            )
            assert ours == theirs

    return check


def test_rows_survive(old, check_rows):
    check_rows(old, "old", RELATIONS)


def test_later_types_and_objects_survive(tmp_path, check_rows):
    def all_but_files():
        with closing(sqlite3.connect(tmp_path / "catalog.db")) as catalog:
            return catalog.execute("SELECT oid, definition, summary FROM relations").fetchall()

    unpack("format1_objects", tmp_path)
    before = all_but_files()
    with started(tmp_path) as db:
        assert not old_files(tmp_path) and all_but_files() == before
        check_rows(db, "later", LATER_RELATIONS)
        db.execute("SET search_path = later")
        assert db.execute("SELECT nextval('typed_n_seq') > 40").fetchall() == [(True,)]
        db.execute("TRUNCATE parted_low")
        assert db.execute("SELECT min(n) FROM parted").fetchall() == [(100,)]


def test_a_stopped_migration_loses_nothing_and_goes_on(tmp_path, check_rows, capsys):
    files = old_files(unpack("format1", tmp_path))
    contents = {path: path.read_bytes() for path in files}
    obstacle = max(files, key=lambda path: len(contents[path])).with_suffix(".table")
    obstacle.mkdir()
    with started(tmp_path) as db:
        assert "will go on at the next start" in capsys.readouterr().err
        assert 0 < len(old_files(tmp_path)) < len(files)
        check_rows(db, "old", RELATIONS)
    # What kills leave: half a copy, and old files whose copies have been committed.
    obstacle.rmdir()
    obstacle.write_bytes(b"half")
    for path, content in contents.items():
        path.write_bytes(content)
    with started(tmp_path) as db:
        assert not old_files(tmp_path) and not stray_files(tmp_path)
        check_rows(db, "old", RELATIONS)


def test_a_damaged_file_is_named_and_kept(tmp_path, check_rows, capsys):
    files = old_files(unpack("format1", tmp_path))
    damaged = min(
        (it for it in files if b"na\xc3" in it.read_bytes()), key=lambda it: it.stat().st_size
    )
    damaged.write_bytes(damaged.read_bytes().replace(b"na\xc3", b"no\xc3"))
    with started(tmp_path) as db:
        assert f'"old.paired": table file "{damaged}" is damaged' in capsys.readouterr().err
        assert old_files(tmp_path) == [damaged] and not stray_files(tmp_path)
        check_rows(db, "old", [name for name in RELATIONS if name != "paired"])
        with pytest.raises(psycopg.errors.DataCorrupted, match=damaged.name):
            db.execute("TABLE old.paired")
        assert db.execute("SELECT count(day) FROM old.paired").fetchall() == [(24,)]
        db.execute("DROP TABLE old.paired")


@pytest.mark.parametrize(("table", "key"), [("everything", "id"), ("paired", "words, day, money")])
def test_rows_are_where_they_would_be_put_today(old, table, key):
    old.execute(f"CREATE TABLE {table} AS TABLE old.{table} DISTRIBUTED BY ({key})")
    placed = f"SELECT gp_segment_id, {key} FROM %s{table} ORDER BY 2"
    assert old.execute(placed % "old.").fetchall() == old.execute(placed % "").fetchall()


def test_keys_and_defaults_still_hold(old):
    with old.transaction(force_rollback=True):
        old.execute("INSERT INTO old.everything (id, short) VALUES (99, '')")
        assert old.execute("SELECT big FROM old.everything WHERE id = 99").fetchall() == [(7,)]
    with pytest.raises(psycopg.errors.UniqueViolation):
        old.execute("INSERT INTO old.everything (id, short) VALUES (5, '')")


def test_stored_definitions_get_a_fixed_meaning_and_broken_ones_can_go(tmp_path):
    with started(unpack("format1_definitions", tmp_path)) as db:
        db.execute("SET timezone = 'Asia/Tokyo'; INSERT INTO stamped VALUES (1)")
        db.execute("CREATE OR REPLACE VIEW low AS SELECT a, 5 AS c FROM base")
        row = db.execute("SELECT noon.at::text, stamped.at::text, high.* FROM noon, stamped, high")
        assert row.fetchall() == [("2020-06-01 21:00:00+09", "2020-06-01 21:00:00+09", 1, 4)]
        for view in ("broken", "hen"):
            with pytest.raises(psycopg.errors.InvalidObjectDefinition, match=view):
                db.execute(f"TABLE {view}")
        db.execute("DROP VIEW broken; DROP VIEW hen CASCADE")
        left = db.execute("SELECT viewname FROM pg_views ORDER BY 1").fetchall()
        assert left == [("high",), ("low",), ("noon",), ("widened",)]
