"""Random many-to-many joins: trees and cycles of tables, under an aggregate."""

import re

from tests.generator.expressions import COMPARISONS, Scope
from tests.generator.queries import Queries, Source

_MOST_COMBINATIONS = 30_000_000  # before any condition; PostgreSQL visits all that meet them
# Each {family}, {k} and {id} is a column of any table, so most of these read several.
_SPANNING = [
    "sum({int} % 100 * ({int} % 100))",
    "sum({int} % 9 + {numeric} - {int} % 7)",
    "sum({numeric} * ({int} % 10 + 1))",
    "sum({id} * {k} - {id})",
    "sum({k} % 50 * {k} + {k})",
    "sum(CASE WHEN {int} > 1 THEN {k} ELSE {k} - 1 END)",
    "sum(coalesce({k}, 2))",
    "avg({k} - {k})",
    "count({k} + {k})",
    "count(*) FILTER (WHERE {int} > 0 AND {text} < 'b')",
    "count(DISTINCT {int})",
    "max({k} + {k})",
    "min({k} - {numeric})",
    "covar_pop({k} % 100, {k} % 100)",
]


class Networks(Queries):
    def network(self) -> str:
        sources = self._sources()
        sql, scope, late = sources[0].sql, list(sources[0].fields), []
        is_cyclic = len(sources) > 2 and self.chance(0.5)
        for at, source in enumerate(sources[1:], 1):
            neighbour = sources[at - 1] if is_cyclic else self.random.choice(sources[:at])
            kind = "" if is_cyclic else self.random.choice(["", "", "", "LEFT", "RIGHT", "FULL"])
            conditions = [self._link(neighbour.fields, source.fields, kind)]
            if is_cyclic and at > 1 and (at == len(sources) - 1 or self.chance(0.2)):
                conditions.append(self._equality(sources[0].fields, source.fields))
            sql += f" {kind} JOIN {source.sql} ON {' AND '.join(conditions)}"
            scope += source.fields
        if self.chance(0.3):
            late.append(self.comparison(scope, scope, self.random.choice(COMPARISONS[3:])))
        if self.chance(0.2):
            late.append(self.expression("bool", scope, 1, nested=False))
        if self.chance(0.25) or len(sources) == 1:
            late.append(self._exists(scope))
        where = f" WHERE {' AND '.join(late)}" if late else ""
        keys = list(
            {self.random.choice(scope).sql: 0 for _ in range(self.random.choice([0, 1, 1, 2]))}
        )
        calls = [self._call(scope) for _ in range(self.random.choice([0, 0, 1, 2, 4]))]
        grouping = f" GROUP BY {', '.join(keys)}" if keys else ""
        calls += ["count(*)"] * (not calls or self.chance(0.5))
        return f"SELECT {', '.join([*keys, *calls])} FROM {sql}{where}{grouping}"

    def _sources(self) -> list[Source]:
        sources, room = [], _MOST_COMBINATIONS
        for _ in range(self.random.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 7])):
            fitting = [table for table in self.tables[1:] if table.size <= max(room, 8)]
            sources.append(self.table(self.random.choice(fitting[-3:])))
            room //= sources[-1].rows
        return sources

    def _equality(self, left: Scope, right: Scope) -> str:
        """Mostly on the two columns that have few values, of which one may be busy."""
        if self.chance(0.75):
            return f"{self.random.choice(left[1:3]).sql} = {self.random.choice(right[1:3]).sql}"
        return self.comparison(left, right)

    def _link(self, left: Scope, right: Scope, kind: str) -> str:
        equality = self._equality(left, right)
        match self.random.randrange(12):
            case 0 | 1 | 2:
                operator = self.random.choice(COMPARISONS[3:])
                return f"{equality} AND {self.comparison(left, right, operator)}"
            case 3:
                return f"{equality} AND {self._equality(left, right)}"
            case 4 if kind != "FULL":  # PostgreSQL's FULL JOIN needs an equality
                arm = self.random.choice([self._equality(left, right), f"{right[1].sql} IS NULL"])
                return (
                    f"({equality} OR {arm} OR {self._equality(left, right)} AND {left[0].sql} > 2)"
                )
            case 5 if kind != "FULL":
                one, other = (self.random.choice(side[1:5:3]).sql for side in (left, right))
                return f"({one} = {other} OR {one} IS NULL AND {other} IS NULL)"
        return equality

    def _exists(self, scope: Scope) -> str:
        first, second = (self.table(self.random.choice(self.tables[1:4])) for _ in range(2))
        conditions, tables = [self._link(scope, first.fields, "")], first.sql
        if self.chance(0.4):
            conditions.append(self._equality(scope[-len(first.fields) :], first.fields))
        if self.chance(0.4):
            tables += f" JOIN {second.sql} ON {self._equality(first.fields, second.fields)}"
            conditions += [self._equality(scope[:3], second.fields)] * self.chance(0.6)
        rows = f"FROM {tables} WHERE {' AND '.join(conditions)}"
        if self.chance(0.2):
            return f"(SELECT count(*) {rows}) % 3 < 2"
        return f"{'NOT ' * self.chance(0.3)}EXISTS (SELECT {rows})"

    def _call(self, scope: Scope) -> str:
        if self.chance(0.5):
            return self.aggregate(scope, inexact=True).sql
        template = self.random.choice(_SPANNING)

        def any_named(name: re.Match) -> str:
            return self.random.choice([f.sql for f in scope if f.sql.endswith(f".{name[1]}")])

        template = re.sub("{(k|id)}", any_named, template)
        return self.fill(template, scope, 0, False)
