"""Random deep trees of joins over the tables of hazards.sql. Each subtree returns id, k and v."""

from random import Random

_TABLES = ["a", "b", "c", "r", "r", "few"]
_JOINS = ["JOIN"] * 6 + ["LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
_WRAPPERS = ["{}"] * 8 + [
    "SELECT min(id) AS id, k, v FROM ({}) t GROUP BY k, v",
    "SELECT count(*) AS id, k, max(v) AS v FROM ({}) t GROUP BY k",
    "SELECT id, k, count(*) OVER (PARTITION BY k) % 4 AS v FROM ({}) t",
    "SELECT * FROM ({}) t ORDER BY id, k, v LIMIT 30",
    "SELECT id, coalesce(k, 2) AS k, v FROM ({}) t",
    "SELECT * FROM ({}) t WHERE v <> 1",
    "SELECT * FROM ({}) t UNION ALL SELECT id, k, v FROM few",
]


def join_tree(random: Random, tables: int) -> str:
    if tables == 1:
        tree = f"SELECT id, k, v FROM {random.choice(_TABLES)}"
    else:
        on_left = random.randint(1, tables - 1)
        tree = _joined(random, join_tree(random, on_left), join_tree(random, tables - on_left))
    return random.choice(_WRAPPERS).format(tree)


def _joined(random: Random, left: str, right: str) -> str:
    kind = random.choice(_JOINS)
    equals = "IS NOT DISTINCT FROM" if kind != "FULL JOIN" and random.random() < 0.1 else "="
    one, other = random.choice([("k", "k"), ("id", "id"), ("k", "id"), ("id", "k")])
    condition = f"x.{one} {equals} y.{other}" + random.choice(["", "", " AND x.v = y.v"])
    if random.random() < 0.25:
        test = random.choice(["", "", "NOT", "x.v = 0 OR"])
        subquery = f"SELECT FROM ({right}) y WHERE {condition}"
        return f"SELECT * FROM ({left}) x WHERE {test} EXISTS ({subquery})"
    columns = ", ".join(f"{random.choice('xy')}.{name}" for name in ("id", "k", "v"))
    return f"SELECT {columns} FROM ({left}) x {kind} ({right}) y ON {condition}"
