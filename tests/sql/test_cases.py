"""Each file in cases/ runs on PostgreSQL and on a cluster, which must do the same."""

import re
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from tests.support.dialect import without_distribution

HERE = Path(__file__).parent
INTERNAL_ERROR = "XX000"


def statements(path):
    text = re.sub(r"(?m)^--.*\n", "", path.read_text())
    return [statement for statement in text.split(";\n") if statement]


def is_ordered(statement):
    while (outer := re.sub(r"\([^()]*\)", "", statement)) != statement:
        statement = outer
    return "ORDER BY" in statement


def rounded(value):
    """Sums of floats and quotients of numerics may differ in their last digits."""
    if isinstance(value, float) or (isinstance(value, Decimal) and value != round(value, 6)):
        return f"{float(value):.10g}"
    return str(value.normalize() if isinstance(value, Decimal) else value)


def outcome(connection, statement):
    try:
        cursor = connection.execute(statement)
    except psycopg.Error as error:
        assert not connection.broken, f"{statement}\n{error}"
        return {"error": str(error) if error.sqlstate == INTERNAL_ERROR else error.sqlstate}
    if cursor.description is None:
        return {"tag": cursor.statusmessage}
    rows = [[rounded(value) for value in row] for row in cursor.fetchall()]
    columns = [(column.name, column.type_code) for column in cursor.description]
    return {"columns": columns, "rows": rows if is_ordered(statement) else sorted(rows)}


@pytest.fixture(scope="module", params=[1, 3])
def servers(request, cluster, postgres):
    """Connections to a cluster and to PostgreSQL, each in a schema with the same tables."""
    with psycopg.connect(cluster(request.param).dsn, autocommit=True) as ours:
        setup = ["CREATE SCHEMA cases", "SET search_path = cases"]
        for statement in setup + statements(HERE / "tables.sql"):
            ours.execute(statement)
            postgres.execute(without_distribution(statement))
        yield ours, postgres
        for connection in (ours, postgres):
            connection.execute("DROP SCHEMA cases CASCADE")


@pytest.mark.parametrize("path", sorted(HERE.glob("cases/*.sql")), ids=lambda path: path.stem)
def test_agrees_with_postgres(servers, path):
    ours, postgres = servers
    differences = []
    for statement in statements(path):
        actual, expected = (
            outcome(ours, statement),
            outcome(postgres, without_distribution(statement)),
        )
        if actual != expected:
            differences.append(f"{statement}\n  mppsim:     {actual}\n  PostgreSQL: {expected}")
    if differences:
        pytest.fail("\n".join(differences), pytrace=False)
