"""What only the binder's own output shows. Results are tested in test_cases.py."""

import sys
from functools import partial
from pathlib import Path

import psycopg
import pytest

from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.tables import Distribution, Policy
from mppsim.plan.tree import descendants
from tests.support.catalog import MemoryCatalog
from tests.support.dialect import without_distribution

TABLE = "CREATE TABLE t (a int, b varchar(3), c numeric(5,2), d date)"
WORKLOADS = Path(__file__).parents[3] / "shared" / "workloads"
REFUSED = (Path(__file__).parent / "refused.sql").read_text().splitlines()


@pytest.fixture(scope="module")
def catalog():
    return MemoryCatalog(TABLE)


@pytest.fixture(scope="module")
def oracle(postgres):
    postgres.execute(TABLE)
    return postgres


def failure(catalog, sql):
    with pytest.raises(SqlError) as caught:
        catalog.bind(sql)
    return caught.value


def describe(postgres, sql):
    """PostgreSQL's parameter types, and its result's names and types."""
    assert not postgres.pgconn.prepare(b"", sql.encode()).error_message
    result = postgres.pgconn.describe_prepared(b"")
    parameters = [result.param_type(at) for at in range(result.nparams)]
    columns = [(result.fname(at).decode(), result.ftype(at)) for at in range(result.nfields)]

    def name(oid):
        return psycopg.postgres.types[oid].regtype

    return [name(oid) for oid in parameters], [(column, name(oid)) for column, oid in columns]


@pytest.mark.parametrize("line", REFUSED)
def test_unsupported_sql_is_refused_by_name(catalog, line):
    sql, feature = line.split(" -- ")
    error = failure(catalog, sql)
    assert error.state is SqlState.FEATURE_NOT_SUPPORTED
    assert feature in error.message


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'é', nope FROM t",
        "SELECT 'é' FROM t, nope",
        "SELECT a, count(*) FROM t",
        "SELECT (SELECT t.b) FROM t GROUP BY a",
        "SELECT a FROM t WHERE a = 'x'",
        "SELECT a + d + d FROM t",
        "SELECT 'x'::date",
        "SELECT a FROM t WHERE a",
        "SELECT a FROM t ORDER BY 2",
        "SELECT DISTINCT a FROM t ORDER BY b",
        "SELECT a FROM t UNION SELECT d FROM t",
        "INSERT INTO t VALUES (1), ('x')",
        "UPDATE t SET d = 1",
    ],
)
def test_error_position_is_postgres(catalog, oracle, sql):
    with pytest.raises(psycopg.Error) as expected:
        oracle.execute(sql)
    error = failure(catalog, sql)
    assert error.state == expected.value.sqlstate
    assert error.position == int(expected.value.diag.statement_position)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT $1, $2::int, $3 || b, c * $4 FROM t WHERE d > $5 AND b = $6 AND $7 LIMIT $8",
        "SELECT 1 FROM t WHERE a = $1 AND $1 + $1 > 0",
        "SELECT 1 FROM t WHERE a IN ($1, $2) AND d BETWEEN $3 AND $4 AND $5 IN (SELECT c FROM t)",
        "SELECT CASE WHEN $1 THEN $2 ELSE a END, coalesce($3, d), lag(c, $4, $5) OVER () FROM t",
        "SELECT $1 UNION SELECT a FROM t",
        "SELECT * FROM generate_series(1, $1), (VALUES ($2), (1.5)) v",
        "INSERT INTO t VALUES ($1, $2, $3, $4)",
        "INSERT INTO t (d, a) SELECT $1, $2",
        "UPDATE t SET c = $2 WHERE a = $1",
    ],
)
def test_parameter_types_are_postgres(catalog, oracle, sql):
    assert [type.kind for type in catalog.bind(sql).parameter_types] == describe(oracle, sql)[0]


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SET anser.transfer = both", "both"),
        ("SET LOCAL anser.placement TO FULL;", "full"),
        ("SET anser.filter_type=all", "all"),
        ("SET anser.filter_type = DEFAULT", None),
    ],
)
def test_a_setting_may_be_a_reserved_word(catalog, sql, value):
    assert catalog.bind(sql).statement.value == value


def test_a_skipped_parameter_has_no_type(catalog):
    assert failure(catalog, "SELECT $2").state is SqlState.INDETERMINATE_DATATYPE


def test_a_tree_too_deep_to_bind_is_an_error(catalog, request):
    # Importing a segment's modules, as another test does, raises the limit.
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)
    assert failure(catalog, "SELECT 1" + "+1" * 4000).state is SqlState.STATEMENT_TOO_COMPLEX


def test_a_scan_has_only_the_columns_that_are_read(catalog):
    query = catalog.query("SELECT c FROM t x WHERE gp_segment_id = 0")
    (scan,) = [node for node in descendants(query.root) if isinstance(node, n.Scan)]
    assert {query.ids.labels[column.id] for column in scan.columns} == {"x.c", "x.gp_segment_id"}


@pytest.mark.parametrize(
    ("sql", "shares"),
    [
        ("WITH s AS (TABLE t) SELECT 1 FROM s", 0),
        ("WITH s AS (TABLE t) SELECT 1 FROM s, s u", 1),
        ("WITH s AS (TABLE t), unused AS (TABLE s) SELECT 1 FROM s", 0),
        ("WITH s AS NOT MATERIALIZED (TABLE t) SELECT 1 FROM s, s u", 0),
        ("SELECT (WITH s AS (SELECT a) SELECT 1 FROM s, s u) FROM t", 0),
    ],
)
def test_only_a_cte_read_twice_is_shared(catalog, sql, shares):
    assert len(catalog.query(sql).before) == shares


@pytest.mark.parametrize(
    ("definition", "distribution"),
    [
        ("(x text, y int)", Distribution(Policy.HASH, (0,))),
        ("(x int, y int PRIMARY KEY)", Distribution(Policy.HASH, (1,))),
        ("(x int, y int, z int, UNIQUE (x, z), UNIQUE (y, z))", Distribution(Policy.HASH, (2,))),
        ("(x int, y int) DISTRIBUTED BY (y, x)", Distribution(Policy.HASH, (1, 0))),
        ("(x int UNIQUE, y int UNIQUE) DISTRIBUTED REPLICATED", Distribution(Policy.REPLICATED)),
        ("(x text UNIQUE, y int PRIMARY KEY)", Distribution(Policy.HASH, (1,))),
        ("(x json, y int)", Distribution(Policy.HASH, (1,))),
        ("(x int, LIKE t)", Distribution(Policy.HASH, (1,))),
        ("AS SELECT * FROM t DISTRIBUTED RANDOMLY", Distribution(Policy.RANDOM)),
    ],
)
def test_distribution(catalog, definition, distribution):
    statement = catalog.bind(f"CREATE TABLE u {definition}").statement
    table = statement.table if definition.startswith("AS") else statement.put[0]
    assert table.distribution == distribution


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE u (x int PRIMARY KEY, y int) DISTRIBUTED BY (y)",
        "CREATE TABLE u (x int UNIQUE) DISTRIBUTED RANDOMLY",
    ],
)
def test_a_unique_key_must_contain_the_distribution_key(catalog, sql):
    assert failure(catalog, sql).state is SqlState.INVALID_TABLE_DEFINITION


def test_storage_clauses_get_a_notice_each(catalog):
    bound = catalog.bind("""
        CREATE TABLE u (
            x int ENCODING (compresstype=zlib), encoding date, COLUMN x ENCODING (blocksize=8192)
        ) USING ao_column WITH (appendonly=true, orientation=row) DISTRIBUTED BY (encoding)
        PARTITION BY RANGE (x) SUBPARTITION BY LIST (encoding)
        SUBPARTITION TEMPLATE (DEFAULT SUBPARTITION rest)
        (START (1) INCLUSIVE END (10) EVERY (2), DEFAULT PARTITION other)
    """)
    assert [column.name for column in bound.statement.put[0].columns] == ["x", "encoding"]
    subjects = sorted(notice.message.split()[0] for notice in bound.notices)
    assert subjects == ["ENCODING", "USING", "WITH"]


@pytest.mark.parametrize("workload", ["tpch", "tpcds", "job"])
def test_workload_has_postgres_names_and_types(postgres, workload):
    if not WORKLOADS.exists():
        pytest.skip("the workloads are not here")
    schema = (WORKLOADS / workload / "schema.sql").read_text()
    catalog, paths = MemoryCatalog(schema), sorted((WORKLOADS / workload).glob("queries/*.sql"))
    assert paths
    with postgres.transaction(force_rollback=True):
        postgres.execute(without_distribution(schema))
        for path in paths:
            select = catalog.bind(path.read_text()).statement
            kinds = [column.type.kind for column in select.query.columns]
            expected = describe(postgres, path.read_text())[1]
            assert list(zip(select.names, kinds, strict=True)) == expected, path.name


def test_like_cannot_copy_a_column_that_no_table_can_hold():
    catalog = MemoryCatalog("CREATE VIEW v AS SELECT NULL::int2vector AS a")
    assert "a column of type int2vector" in failure(catalog, "CREATE TABLE u (LIKE v)").message


@pytest.mark.parametrize(
    "clause", ["RANGE (a) (START ())", "LIST (a) (VALUES (FROM t))", "LIST (a = 1) (VALUES (1))"]
)
def test_malformed_greenplum_partitions_are_syntax_errors(catalog, clause):
    error = failure(catalog, f"CREATE TABLE u (a int) PARTITION BY {clause}")
    assert error.state is SqlState.SYNTAX_ERROR
