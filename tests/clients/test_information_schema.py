"""information_schema and PostgreSQL's readable views, against PostgreSQL."""

import psycopg
import pytest

# PostgreSQL also lists each NOT NULL as a check constraint.
DECLARED = "constraint_schema = 'shop' AND constraint_name NOT LIKE '%not_null'"
CONDITIONS = {
    "tables": "table_schema = 'shop'",
    "columns": "table_schema = 'shop'",
    "domains": "domain_schema = 'shop'",
    "sequences": "sequence_schema = 'shop'",
    "table_constraints": DECLARED,
    "check_constraints": f"{DECLARED} AND constraint_name = 'sale_paid_check'",
    "referential_constraints": DECLARED,
    "key_column_usage": DECLARED,
    "constraint_column_usage": DECLARED,
}
QUERIES = [(f"information_schema.{name}", where) for name, where in CONDITIONS.items()]


@pytest.mark.parametrize(("table", "where"), [*QUERIES, ("pg_indexes", "schemaname = 'shop'")])
def test_has_the_rows_that_postgres_has(dsns, table, where):
    with psycopg.connect(dsns[0]) as ours, psycopg.connect(dsns[1]) as theirs:
        names = [column.name for column in ours.execute(f"TABLE {table} LIMIT 0").description]
        # The database has another name, and PostgreSQL enforces foreign keys.
        compared = [name for name in names if not name.endswith(("_catalog", "enforced"))]
        query = f"SELECT {', '.join(compared)} FROM {table} WHERE {where}"
        found, expected = (
            sorted(str(row).replace("((", "(").replace("))", ")") for row in each.execute(query))
            for each in (ours, theirs)
        )
    assert found == expected and expected
