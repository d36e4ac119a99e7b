"""Random queries. Each has one right answer: a LIMIT follows an order that leaves no ties."""

import itertools
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from tests.generator.expressions import COMPARISONS, INEXACT, Expressions, Field, Scope
from tests.generator.tables import Table
from tests.generator.values import any_family

_MOST_ROWS = (
    20_000  # that the tables of one FROM, times those of the enclosing ones, may multiply to
)


class Select(NamedTuple):
    sql: str  # its columns are named c0, c1, ...
    families: list[str]
    rows: int  # at most, roughly
    ordered: bool = False


class Source(NamedTuple):
    """An item of a FROM clause."""

    sql: str
    fields: list[Field]
    key: list[Field]  # rows that agree on these are the same
    rows: int
    is_table: bool = False


class Queries(Expressions):
    """Makes one statement, of about `size` joins, subqueries and set operations."""

    def __init__(self, random: Random, tables: Sequence[Table], size: int) -> None:
        super().__init__(random)
        self.tables = tables
        self.size = size
        self.is_large = tables[-1].copies > 1
        self.room = 8 * tables[-1].size if self.is_large else _MOST_ROWS
        self.named: list[tuple[str, Select]] = []  # the WITH queries in scope
        self._numbers = itertools.count()

    def grow(self, probability: float) -> bool:
        grows = self.size > 0 and self.chance(probability)
        self.size -= grows
        return grows

    def query(self, outer: Scope = (), families: Sequence[str] = (), top: bool = False) -> Select:
        """A query that may read `outer`, with columns of these families or else of any."""
        if self.grow(0.1):
            return self._with(outer, families, top)
        query = (
            self._set_operation(outer, families)
            if self.grow(0.12)
            else self._select(outer, families, top)
        )
        if INEXACT in query.families or not self.chance(0.35 if top else 0.15):
            return query
        limit = self.random.choice(["", " LIMIT 1", " LIMIT 5", " LIMIT 3 OFFSET 2", " OFFSET 1"])
        return self._sorted(query, limit)

    def _sorted(self, query: Select, limit: str) -> Select:
        positions = self.random.sample(range(1, len(query.families) + 1), len(query.families))
        order = ", ".join(f"{position}{self.direction()}" for position in positions)
        body = f"SELECT * FROM ({query.sql}) {self._name('s')}" if query.ordered else query.sql
        return query._replace(sql=f"{body} ORDER BY {order}{limit}", ordered=True)

    def _name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def _with(self, outer: Scope, families: Sequence[str], top: bool) -> Select:
        name, definition = self._name("w"), self.query(outer if self.chance(0.3) else ())
        self.named.append((name, definition))
        self.size += 1
        body = self._select(outer, families, top)
        self.named.pop()
        how = self.random.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
        return body._replace(sql=f"WITH {name} AS {how}({definition.sql}) {body.sql}")

    def _set_operation(self, outer: Scope, families: Sequence[str]) -> Select:
        left = self.query(
            outer, families or [any_family(self.random) for _ in range(self.random.randint(1, 3))]
        )
        right = self._variant(left) if self.chance(0.2) else self.query(outer, left.families)
        operator = self.random.choice(["UNION", "UNION", "INTERSECT", "EXCEPT"])
        sql = f"({left.sql}) {operator}{' ALL' * self.chance(0.5)} ({right.sql})"
        return Select(sql, left.families, left.rows + right.rows)

    def _variant(self, query: Select) -> Select:
        """The same query or nearly so, of which the optimizer may share a part."""
        return query._replace(sql=query.sql.replace(" >= ", " < ", self.random.randint(0, 1)))

    def _select(
        self, outer: Scope, families: Sequence[str], top: bool, scalar: bool = False
    ) -> Select:
        """With `scalar`, an aggregate of all rows."""
        room = self.room
        source = self._from(outer)
        self.room = max(1, room // max(1, source.rows))
        scope, key, notable = source.fields, source.key, []
        where, grouping = self.where(scope, outer), ""
        if scalar or self.chance(0.3):
            scope, notable, grouping = self._grouping(scope, outer, top, scalar, families)
            key = scope
        if where and any(word in grouping for word in ("ROLLUP", "CUBE", "SETS")):
            # PostgreSQL 15 leaves k out of a sort after WHERE k = 0, though a set makes it NULL.
            where = f" WHERE ({where.removeprefix(' WHERE ')}) IS TRUE"
        clauses = f" FROM {source.sql}{where}{grouping}"
        if not scalar and self.chance(0.15):
            notable = notable + self.windows(scope, key, top)
        visible = [*scope, *outer] if self.chance(0.3) else scope
        columns = self._columns(visible, notable, families)
        self.room = room
        listed = ", ".join(f"{field.sql} AS c{number}" for number, field in enumerate(columns))
        select = Select(
            f"SELECT {listed}{clauses}", [field.family for field in columns], source.rows
        )
        if INEXACT in select.families or not self.chance(0.12):
            return select
        if self.chance(0.6):
            return select._replace(sql=f"SELECT DISTINCT {listed}{clauses}")
        order = ", ".join(f"c{number}{self.direction()}" for number in range(len(columns)))
        first = f"SELECT DISTINCT ON (c0) {listed}{clauses} ORDER BY {order}"
        return select._replace(sql=first, ordered=True)

    def _columns(self, scope: Scope, notable: list[Field], families: Sequence[str]) -> list[Field]:
        """`notable` are the aggregates and window functions, which are preferred."""
        if not families:
            plain = [self.family_in(scope) for _ in range(self.random.randint(not notable, 3))]
            return [Field(self.expression(family, scope), family) for family in plain] + notable
        return [
            Field(self.leaf(family, notable), family)
            if any(field.family == family for field in notable)
            else Field(self.expression(family, scope, 1), family)
            for family in families
        ]

    def where(self, scope: Scope, outer: Scope) -> str:
        conditions = []
        if outer and self.chance(0.8):
            operator = "=" if self.chance(0.6) else self.random.choice(COMPARISONS)
            conditions.append(self.comparison(scope, outer, operator))
        visible = [*scope, *outer] if self.chance(0.3) else scope
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            conditions.append(self.expression("bool", visible))
        if self.chance(0.3) and (test := self.subquery("bool", visible)):
            conditions.append(test)
        if self.chance(0.05):
            common = self.comparison(scope, visible)
            arms = [self.fill(f"{common} AND {{bool}} AND {{bool}}", visible, 1) for _ in range(2)]
            conditions.append(f"({' OR '.join(arms)})")
        connective = " OR " if self.chance(0.12) else " AND "
        return f" WHERE {connective.join(conditions)}" if conditions else ""

    def _grouping(
        self, scope: Scope, outer: Scope, top: bool, scalar: bool, families: Sequence[str]
    ) -> tuple[list[Field], list[Field], str]:
        """What can be read after grouping, the aggregates, and the clauses."""
        keys = (
            []
            if scalar
            else list(
                dict.fromkeys(
                    self.random.choices(scope, k=self.random.choice([0, 0, 1, 1, 1, 2, 2, 3, 6]))
                )
            )
        )
        aggregates = [self.aggregate(scope, top) for _ in range(self.random.randint(1, 3))]
        if self.chance(0.1):
            aggregates = self.pivot(scope)
        for family in families:
            if family != "bool" and not any(field.family == family for field in aggregates):
                aggregates.append(Field(f"min({self.leaf(family, scope)})", family))
        if outer and self.chance(0.1):
            mixed = f"max({self.leaf('int', scope)} + {self.leaf('int', outer)})"
            aggregates.append(Field(mixed, "int"))
        listed = ", ".join(key.sql for key in keys)
        clauses = f" GROUP BY {listed}" if keys else " GROUP BY ()"
        if keys and self.chance(0.3):
            last = self.random.choice(["()", keys[0].sql])
            forms = [f"ROLLUP ({listed})", f"{'CUBE' if len(keys) < 4 else 'ROLLUP'} ({listed})"]
            forms.append(f"GROUPING SETS (({listed}), ({keys[-1].sql}), {last})")
            clauses = f" GROUP BY {self.random.choice(forms)}"
            aggregates.append(Field(f"grouping({listed})", "int"))
        exact = [field for field in aggregates if field.family != INEXACT]
        visible = [*keys, *exact] or [Field("count(*)", "int")]
        if self.chance(0.25):
            clauses += f" HAVING {self.expression('bool', visible)}"
        return visible, aggregates, clauses

    def subquery(self, family: str, scope: Scope) -> str | None:
        if not self.grow(1):
            return None
        outer = [field for field in scope if "(" not in field.sql] if self.chance(0.75) else []
        if family != "bool" or self.chance(0.1):
            return f"({self._one_value(outer, family)})"
        negated = self.random.choice(["", "NOT "])
        match self.random.randrange(8):
            case 0 | 1:
                return f"({negated}EXISTS ({self.query(outer).sql}))"
            case 2 | 3:
                families = [self.family_in(scope) for _ in range(self.random.choice([1, 1, 1, 2]))]
                row = ", ".join(self.expression(each, scope, 1) for each in families)
                return f"(({row}) {negated}IN ({self.query(outer, families).sql}))"
        family = self.family_in(scope)
        left = f"{self.expression(family, scope, 1)} {self.random.choice(COMPARISONS)}"
        if self.chance(0.5):
            return f"({left} ({self._one_value(outer, family)}))"
        return f"({left} {self.random.choice(['ANY', 'ALL'])} ({self.query(outer, [family]).sql}))"

    def _one_value(self, outer: Scope, family: str) -> str:
        match self.random.randrange(6):
            case 0:
                source = self.table()
                value = self.expression(family, [*source.fields, *outer], 1)
                one_row = f"{source.key[0].sql} = {self.leaf('int', outer)}"
                return f"SELECT {value} FROM {source.sql} WHERE {one_row}"
            case 1:
                return self._sorted(self.query(outer, [family]), " LIMIT 1").sql
            case 2 if outer:
                condition = self.fill(" WHERE {bool}", outer, 1) * self.chance(0.5)
                return f"SELECT {self.expression(family, outer, 1)}{condition}"
        return self._select(outer, [family], top=False, scalar=True).sql

    def _from(self, outer: Scope) -> Source:
        room = self.room
        source = self._source(outer)
        while self.grow(0.45):
            self.room = max(1, room // max(1, source.rows))
            source = self._join(source, outer)
        self.room = room
        return source

    def _join(self, left: Source, outer: Scope) -> Source:
        kind = self.random.choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS"])
        if self.is_large and kind != "CROSS" and self.chance(0.6):
            return self._join_by_id(kind, left)
        if kind in ("", "LEFT", "CROSS") and self.chance(0.2):
            right = self._derived([*left.fields, *outer])
            right = right._replace(sql=f"LATERAL {right.sql}")
            condition = " ON true" if self.chance(0.7) else self._on(kind, left, right, outer)
        else:
            right = self._source(outer)
            if self.grow(0.12):
                right = self._join(right, outer)
                right = right._replace(sql=f"({right.sql})")
            using = left.is_table and right.is_table and self.chance(0.15)
            condition = " USING (k)" if using else self._on(kind, left, right, outer)
        sql = f"{left.sql} {kind} JOIN {right.sql}{condition * (kind != 'CROSS')}"
        rows = max(1, left.rows) * max(1, right.rows)
        return Source(sql, left.fields + right.fields, left.key + right.key, rows)

    def _join_by_id(self, kind: str, left: Source) -> Source:
        """Each left row has at most one partner, so both sides may be large."""
        right = self.table(self.random.choice(self.tables[-2:]))
        condition = f"{self.leaf('int', left.fields)} = {right.key[0].sql}"
        sql = f"{left.sql} {kind} JOIN {right.sql} ON {condition}"
        return Source(sql, left.fields + right.fields, left.key + right.key, left.rows + right.rows)

    def _on(self, kind: str, left: Source, right: Source, outer: Scope) -> str:
        operator = "="
        if kind != "FULL" and self.chance(0.2):  # PostgreSQL's FULL JOIN needs an equality
            operator = self.random.choice([*COMPARISONS, "IS NOT DISTINCT FROM"])
        conditions = [self.comparison(left.fields, right.fields, operator)]
        if self.chance(0.15):
            conditions.append(self.comparison(left.fields, right.fields))
        if self.chance(0.3):
            conditions.append(self.expression("bool", [*left.fields, *right.fields, *outer]))
        return (
            f" ON {(' OR ' if kind != 'FULL' and self.chance(0.1) else ' AND ').join(conditions)}"
        )

    def _source(self, outer: Scope) -> Source:
        if self.named and self.chance(0.7):
            return self._aliased(*self.random.choice(self.named))
        return self._derived(outer) if self.grow(0.2) else self.table()

    def table(self, table: Table | None = None) -> Source:
        fitting = [each for each in self.tables if each.size <= max(8, self.room)]
        weights = [1, 1, 2, 4, 8] if self.is_large else [1, 4, 4, 4, 2]
        table = table or self.random.choices(fitting, weights[: len(fitting)])[0]
        alias = self._name("a")
        fields = [Field(f"{alias}.{column.name}", column.family) for column in table.columns]
        return Source(f"{table.name} AS {alias}", fields, fields[:1], table.size, True)

    def _derived(self, outer: Scope) -> Source:
        if self.chance(0.08):
            series = f"generate_series(0, ({self.leaf('int', outer)} % 5)::int)"
            return self._aliased(series, Select(series, ["int"], 5))
        if self.chance(0.08):
            families = ["int", any_family(self.random)]
            rows = [
                ", ".join(self.expression(each, outer, 0, False) for each in families)
                for _ in range(3)
            ]
            query = Select(f"VALUES ({'), ('.join(rows)})", families, 3)
        else:
            query = self.query(outer)
        return self._aliased(f"({query.sql})", query)

    def _aliased(self, sql: str, query: Select) -> Source:
        alias = self._name("d")
        names = [f"c{number}" for number in range(len(query.families))]
        fields = [
            Field(f"{alias}.{name}", family)
            for name, family in zip(names, query.families, strict=True)
        ]
        return Source(f"{sql} AS {alias} ({', '.join(names)})", fields, fields, query.rows)
