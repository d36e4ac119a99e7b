"""A query as a view that is made under other settings, over views that are then replaced."""

from collections.abc import Sequence
from random import Random

from tests.generator.statements import Statement
from tests.generator.tables import Table

_ZONES = ["Asia/Tokyo", "America/Los_Angeles", "Asia/Kathmandu"]


def through_view(random: Random, query: Statement, tables: Sequence[Table], home: str) -> Statement:
    """`home` is the tables' schema. The view finds views of the same names in another one."""
    lower, added, table = f"{home}_views", f"c{random.randrange(3)}", random.choice(tables).name

    def views(verb: str, more: str) -> list[str]:
        names = [each.name for each in tables]
        return [f"{verb} VIEW {lower}.{t} AS SELECT *{more} FROM {home}.{t}" for t in names]

    # Generated queries name their columns, so this adds * and NATURAL.
    summary = (
        "SELECT count(*) AS n, '2000-01-01 12:00'::timestamptz AS noon "
        f"FROM (SELECT * FROM {table} NATURAL JOIN (SELECT 1 AS {added}) one) paired"
    )
    setup = [
        f"CREATE SCHEMA {lower}",
        *views("CREATE", ""),
        f"SET LOCAL search_path = {lower}",
        f"SET LOCAL timezone = '{random.choice(_ZONES)}'",
        f"CREATE VIEW generated AS {query.sql}",
        f"CREATE VIEW {home}.made AS SELECT * FROM generated, ({summary}) summary",
        *views("CREATE OR REPLACE", f", 2 AS {added}"),
        f"SET LOCAL search_path = {home}",
        "SET LOCAL timezone = 'UTC'",
        f"CREATE TEMP TABLE {table} (namesake int)",
    ]
    return Statement("TABLE made", setup=";\n".join(setup))
