"""A directory that an earlier mppsim wrote still means the same."""

import tarfile
from pathlib import Path

import psycopg
import pytest

import mppsim
from tests.support.dialect import without_distribution

HERE = Path(__file__).parent
RELATIONS = ["everything", "paired", "copied", "scattered", "kinds"]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format1")
    with tarfile.open(HERE / "format1.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    with (
        mppsim.Cluster(data_dir=directory) as cluster,
        psycopg.connect(cluster.dsn, autocommit=True) as connection,
    ):
        yield connection


def test_rows_are_those_that_postgres_makes_of_the_same_script(old, postgres):
    postgres.execute(without_distribution((HERE / "format1.sql").read_text()))
    for relation in RELATIONS:
        query = f"SELECT * FROM old.{relation} ORDER BY 1"
        assert old.execute(query).fetchall() == postgres.execute(query).fetchall()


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
    with tarfile.open(HERE / "format1_definitions.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with (
        mppsim.Cluster(data_dir=tmp_path) as cluster,
        psycopg.connect(cluster.dsn, autocommit=True) as db,
    ):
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
