"""SQL cases in data files: statements that set up, then cases that each begin with `-- case:`."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import psycopg


class Case(NamedTuple):
    name: str
    sql: str
    directives: dict[str, list[str]]  # from lines such as `-- set: anser.transfer = off`


def read_cases(name):
    setup, *texts = Path(__file__).with_name(name).read_text().split("-- case: ")
    cases = []
    for text in texts:
        title, sql = text.split("\n", 1)
        directives = defaultdict(list)
        for word, value in re.findall(r"^-- (\w+): (.*)$", sql, re.MULTILINE):
            directives[word].append(value)
        cases.append(Case(title, re.sub(r"^--.*\n", "", sql, flags=re.MULTILINE), directives))
    return setup, cases


def for_postgres(setup):
    return re.sub(r"DISTRIBUTED (BY \(.*?\)|\w+)", "", setup)


def use_settings(connection, settings):
    connection.execute("; ".join(["RESET ALL", *(f"SET {each}" for each in settings)]))


def rows_of(connection, sql):
    return Counter(connection.execute(sql).fetchall())


def explained(connection, sql, options="COSTS OFF"):
    return "\n".join(line for (line,) in connection.execute(f"EXPLAIN ({options}) {sql}"))


def plan_nodes(connection, sql, options="ANALYZE"):
    """Each node of the JSON plan, parents first."""
    ((text,),) = connection.execute(f"EXPLAIN ({options}, FORMAT JSON) {sql}")
    nodes = [(json.loads(text) if isinstance(text, str) else text)[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", ())
    return nodes


def rows_pruned(connection):
    """By the filters of the latest statement."""
    return connection.execute("SELECT sum(rows_pruned) FROM anser_last_query").fetchone()[0] or 0


def connect(cluster, setup):
    """A session in which the tables of `setup` are temporary."""
    connection = psycopg.connect(cluster.dsn, autocommit=True, prepare_threshold=None)
    connection.execute(setup.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    return connection
