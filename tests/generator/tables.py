"""Random tables with skewed, NULL-heavy rows."""

from dataclasses import dataclass, replace
from random import Random

from tests.generator.values import TYPES, any_family, value


@dataclass(frozen=True)
class Column:
    name: str
    family: str
    type: str
    not_null: bool = False


@dataclass(frozen=True)
class Table:
    """The first column is `id`, which is unique; the second is `k`, an integer with repeats."""

    name: str
    columns: list[Column]
    rows: list[list[str | None]]
    distribution: str
    primary_key: bool
    copies: int = 1  # of `rows`; each copy's values are shifted a little

    @property
    def size(self) -> int:
        return len(self.rows) * self.copies

    def statements(self, distributed: bool) -> list[str]:
        parts = [f"{each.name} {each.type}{' NOT NULL' * each.not_null}" for each in self.columns]
        parts += ["PRIMARY KEY (id)"] * self.primary_key
        create = f"CREATE TABLE {self.name} ({', '.join(parts)})"
        rows = [", ".join("NULL" if x is None else f"'{x}'" for x in row) for row in self.rows]
        # Two inserts make two files, with dictionaries and integer widths of their own.
        halves = [half for half in (rows[: len(rows) // 3], rows[len(rows) // 3 :]) if half]
        return [
            f"{create} DISTRIBUTED {self.distribution}" if distributed else create,
            *[f"INSERT INTO {self.name} VALUES ({'), ('.join(half)})" for half in halves],
            *([self._multiplication()] if self.copies > 1 else []),
        ]

    def _multiplication(self) -> str:
        values = [f"id + g * {len(self.rows)}"]
        for number, column in enumerate(self.columns[1:]):
            spread = (3, 40, 500)[(number + len(self.rows)) % 3]
            values.append(column.name + _SHIFTS.get(column.family, "").format(spread))
        series = f"generate_series(1, {self.copies - 1}) g"
        return f"INSERT INTO {self.name} SELECT {', '.join(values)} FROM {self.name}, {series}"


_SHIFTS = {
    "int": " + g % {} * 7",
    "numeric": " + g % {}",
    "float": " + g % {}",
    "date": " + g % {}",
    "text": "::varchar(6) || g % {}",
}


def enlarged(table: Table, size: int) -> Table:
    """Many batches of rows. An id outgrows a smallint, and a sum of reals would not be exact."""
    columns = [
        replace(each, type="double precision") if each.type == "real" else each
        for each in table.columns
    ]
    columns[0] = replace(columns[0], type="integer")
    return replace(table, columns=columns, copies=size // len(table.rows))


def make_tables(random: Random) -> list[Table]:
    sizes = [
        random.choice(choices) for choices in ([0, 1, 3], [5, 8], [12, 20], [30, 50], [90, 400])
    ]
    return [_table(random, f"t{number}", size) for number, size in enumerate(sizes)]


def _table(random: Random, name: str, size: int) -> Table:
    families = ["int", "int", "text", "numeric", *[any_family(random) for _ in range(4)]]
    names = ["k", *[f"{family[0]}{number}" for number, family in enumerate(families[1:])]]
    columns = [Column("id", "int", random.choice(TYPES["int"]), random.random() < 0.5)]
    cells: list[list[str | None]] = [[str(number) for number in random.sample(range(size), size)]]
    for column, family in zip(names, families, strict=True):
        type = random.choice(TYPES[family])
        null_share = random.choice([0, 0, 0.1, 0.1, 0.3, 0.3, 0.7, 1 if column != "k" else 0.1])
        columns.append(Column(column, family, type, not null_share and random.random() < 0.6))
        cells.append(_cells(random, columns[-1], size, null_share))
    keys = ", ".join(column.name for column in random.sample(columns, random.choice([1, 2])))
    distribution = random.choice(["BY (id)", "BY (k)", f"BY ({keys})", "RANDOMLY", "REPLICATED"])
    primary_key = distribution in ("BY (id)", "REPLICATED") and random.random() < 0.6
    return Table(
        name, columns, [list(row) for row in zip(*cells, strict=True)], distribution, primary_key
    )


def _cells(random: Random, column: Column, size: int, null_share: float) -> list[str | None]:
    spread = random.choice([3, 8, 8, 20, 40])
    favourite, skew = value(random, column.family), random.choice([0, 0, 0.3, 0.7])
    outliers = _OUTLIERS.get(column.type) if random.random() < 0.3 else None

    def cell() -> str | None:
        if random.random() < null_share:
            return None
        if outliers and random.random() < 0.1:
            return random.choice(outliers)
        return favourite if random.random() < skew else value(random, column.family, spread)

    return [cell() for _ in range(size)]


_OUTLIERS = {
    "integer": ["70000", "-40000"],
    "bigint": ["5000000000", "-3000000001"],
    "numeric": ["123456789012345678901.5", "0.000001"],
    "numeric(30,4)": ["98765432109876543210.1234"],
    "double precision": ["NaN", "-0"],
    "text": ["a text that is longer than any word", "ab "],
}
