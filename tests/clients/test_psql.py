"""PostgreSQL's own programs, against a cluster and against PostgreSQL."""

import re
import signal
import subprocess
import time

import psycopg
import pytest

from tests.postgres import program


def psql(dsn, *commands, **options):
    words = [program("psql"), "-X", dsn, *(f"--command={command}" for command in commands)]
    process = subprocess.run(words, capture_output=True, text=True, **options)
    return process.stdout + process.stderr


def cells(output):
    """Without the layout and the names that differ: the owner's and the access method's."""
    words = re.sub(r"(?m)^ +| +$", "", re.sub(r"[ -]+", " ", output))
    return words.replace("postgres", "mppsim").replace("heap", "arrow")


@pytest.mark.parametrize(
    "command",
    [
        r"\d",
        r"\d item",
        r"\d+ item",
        r'\d "Odd name"',
        r"\d shop.ch*",
        r"\d item_pkey",
        r"\d nothing",
        r"\d+ typed",
        r"\d+ sale",
        r"\d+ sale_by_item",
        r"\d sale_once",
        r"\d+ visit",
        r"\d visit_2020",
        r"\d stock",
        r"\d ticket",
        r"\d sale_*_seq",
        r"\ds",
        r"\dm",
        r"\dP+",
        r"\dT+",
        r"\dD+",
        r"\dt",
        r"\dv",
        r"\di",
        r"\dn+ sh*",
        r"\df",
        r"\du",
        "SELECT id,\n  nme FROM item",
    ],
)
def test_prints_what_it_prints_for_postgres(dsns, command):
    ours, theirs = (cells(psql(dsn, command)) for dsn in dsns)
    assert ours == re.sub(r"HINT:.*\n", "", theirs)


def test_shows_sizes_databases_and_definitions(dsns):
    output = cells(psql(dsns[0], r"\dt+", r"\l+", r"\dn+", r"\d+ cheap", r"\d pg_am"))
    assert "ERROR" not in output
    assert re.search(
        r"item \| table \| mppsim \| permanent \| arrow \| [1-9]\d* (kB|bytes)", output
    )
    assert "Odd name | table | mppsim | permanent | arrow | 0 bytes" in output
    assert "mppsim | mppsim | UTF8 | C | C" in output
    assert "View definition:\nSELECT id, name FROM item WHERE price < 5;" in output


def test_copies_to_and_from_a_file(dsns, tmp_path):
    output = psql(
        dsns[0],
        r"\copy item TO 'items.csv' CSV HEADER",
        "CREATE TEMP TABLE again (LIKE item)",
        r"\copy again FROM 'items.csv' CSV HEADER",
        "TABLE item EXCEPT TABLE again",
        cwd=tmp_path,
    )
    assert output.count("COPY 100") == 2 and "(0 rows)" in output


def test_ctrl_c_cancels_the_query_that_pg_stat_activity_shows(dsns):
    sleep = "SELECT pg_sleep(60)"
    words = [program("psql"), "-X", dsns[0], "-c", sleep]
    with (
        psycopg.connect(dsns[0], autocommit=True) as watcher,
        subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process,
    ):
        running = "SELECT application_name, state FROM pg_stat_activity WHERE query = %s"
        while not (found := watcher.execute(running, [sleep]).fetchall()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "canceling statement due to user request" in process.communicate()[1]
    assert found == [("psql", "active")]


def test_our_shell_describes_as_psql_does_and_adds_the_distribution(dsns, cluster, command):
    commands = ["SET search_path = shop;", r"\d", r"\dv", r"\dn"]
    commands += [r"\d item", r'\d "Odd name"', r"\d cheap", r"\d sale", r"\d visit"]
    commands += [r"\d visit_2020", r"\d ticket", r"\d sale_*_seq", r"\dt", r"\ds"]
    script = "\n".join(commands)
    ours = command("shell", "-D", cluster(3).data_dir, input=script).stdout
    added = re.findall(r"(?m)^Distributed .*\n", ours)
    assert added[:2] == ["Distributed by: (id)\n", "Distributed randomly\n"]
    theirs = psql(dsns[0], *commands).replace(r" (Use \d+ to list them.)", "")
    assert re.sub(r"(?m)^Distributed .*\n", "", ours) == theirs


def test_gp_distribution_policy_names_the_key(dsns):
    query = """
        SELECT localoid::regclass, policytype, numsegments, attname FROM gp_distribution_policy
        JOIN pg_attribute ON attrelid = localoid AND attnum = ANY (distkey)
        WHERE pg_table_is_visible(localoid) AND localoid::regclass::text LIKE 'i%'"""
    with psycopg.connect(dsns[0]) as connection:
        assert connection.execute(query).fetchall() == [("item", "p", 3, "id")]


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench_runs_a_custom_script(dsns, tmp_path, mode):
    script = tmp_path / "script.sql"
    script.write_text(
        "\\set id random(1, 100)\nBEGIN;\nSELECT id AS found FROM item WHERE id = :id \\gset\n"
        f"INSERT INTO hits_{mode} VALUES (:id, :found);\nEND;\n"
    )
    psql(dsns[0], f"CREATE TABLE hits_{mode} (asked integer, found integer)")
    options = ["-n", "-c", "2", "-t", "10", "-M", mode, "-f", script]
    subprocess.run([program("pgbench"), *options, dsns[0]], check=True, capture_output=True)
    assert " 20\n" in psql(dsns[0], f"SELECT count(*) FROM hits_{mode} WHERE asked = found")


def test_the_constraint_of_a_partition_selects_its_rows(dsns):
    with psycopg.connect(dsns[0]) as connection, connection.transaction(force_rollback=True):
        connection.execute("""
            CREATE TABLE p (a integer, b integer, c text) PARTITION BY RANGE (a, b);
            CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (MINVALUE, MINVALUE) TO (1, MAXVALUE);
            CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (2, 2) TO (3, 2) PARTITION BY LIST (c);
            CREATE TABLE p3 PARTITION OF p2 FOR VALUES IN ('1', NULL);
            CREATE TABLE p4 PARTITION OF p2 FOR VALUES IN ('2');
            CREATE TABLE p5 PARTITION OF p2 DEFAULT;
            CREATE TABLE p6 PARTITION OF p DEFAULT;
            INSERT INTO p SELECT nullif(n % 4, 0), nullif(n / 4 % 4, 0), nullif(n / 16, 0)
            FROM generate_series(0, 63) n""")
        tree = "SELECT relid, pg_get_partition_constraintdef(relid) FROM pg_partition_tree('p')"
        conditions = connection.execute(f"{tree} WHERE level > 0").fetchall()
        for name, condition in conditions:
            own = connection.execute(f"TABLE {name} ORDER BY 1, 2, 3").fetchall()
            query = f"SELECT * FROM p WHERE {condition} ORDER BY 1, 2, 3"
            assert own and own == connection.execute(query).fetchall()
        assert len(conditions) == 6
