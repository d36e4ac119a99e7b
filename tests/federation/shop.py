"""Two small tables, and the cases over them."""

from pathlib import Path
from typing import NamedTuple

_STATUSES = ["'paid'", "'PAID'", "'paid '", "'open'", "'Zero'", "'é'", "'it''s'", "NULL"]


class Case(NamedTuple):
    title: str
    whole_on: list[str]
    sql: str


def cases():
    for text in (Path(__file__).parent / "cases/pushdown.sql").read_text().split("\n\n")[1:]:
        comment, sql = text.split("\n", 1)
        sources, title = comment.removeprefix("--").split(": ", 1)
        yield Case(title, sources.split(), sql)


def statements(collation=""):
    orders = [
        f"({id}, {id % 20}, {id * 37 % 101}.25, {id % 9 - 4 if id % 50 else 'NULL'}, "
        f"{_STATUSES[id % len(_STATUSES)]})"
        for id in range(300)
    ]
    return [
        "DROP TABLE IF EXISTS orders",
        "DROP TABLE IF EXISTS customers",
        "CREATE TABLE customers (id int, tier int)",
        "CREATE TABLE orders (id int, customer int, amount numeric(10,2), quantity int, "
        f"status text {collation})",
        f"INSERT INTO customers VALUES {', '.join(f'({id}, {id % 3})' for id in range(25))}",
        f"INSERT INTO orders VALUES {', '.join(orders)}",
    ]
