"""Random scalar expressions, aggregates and window functions.

None of them can fail on any row, since which rows an expression sees is up to the planner.
"""

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from tests.generator.values import TYPES, any_family, literal


class Field(NamedTuple):
    sql: str
    family: str


Scope = Sequence[Field]

COMPARISONS = ["=", "=", "=", "<>", "<", "<=", ">", ">="]
# Depends on the order in which floats are added, so it is only ever shown, never computed with.
INEXACT = "inexact"

# In a template, {family} is an expression of that family, and {family!} a column or a literal.
_TEMPLATES = {
    "int": [
        "({int} + {int})", "({int} - {int})", "({int}::bigint * 3)", "({int} % 3)", "({int} / 2)",
        "({int} / nullif({int}, 0))", "abs({int})", "(- {int})", "length({text})",
        "({date} - {date})", "extract(month FROM {date})::int", "{bool}::int", "{int}::bigint",
        "strpos({text}, 'b')", "length({bytea})", "({ints})[{int} % 3]", "cardinality({texts})",
        "array_position({ints}, {int!} % 9)", "array_length({numerics}, 1)",
    ],
    "numeric": [
        "({numeric} + {numeric})", "({numeric} - {int})", "({numeric} * 1.5)", "abs({numeric})",
        "({numeric!} * {int!})", "round({numeric}, 1)", "{int}::numeric", "floor({numeric})",
        "round({numeric} / nullif({int}, 0), 3)", "extract(year FROM {timestamp})",
        "({numerics})[1]",
    ],
    "float": [
        "({float} + {float})", "({float} * 2)", "({int} % 50)::float8", "abs({float})",
        "floor({float})",
    ],
    "text": [
        "({text} || {text})", "upper({text})", "substr({text}, 2, 2)", "{int}::text",
        "concat({text}::text, {int})", "replace({text}, 'a', 'xy')", "trim({text})", "{date}::text",
        "round({numeric}, 2)::text", "left({text}, 1)", "{uuid}::text", "encode({bytea}, 'hex')",
        "({jsonb} ->> 's')", "jsonb_typeof({jsonb})", "({texts})[2]", "{ints}::text",
        "array_to_string({texts}, '|', '?')",
    ],
    "bool": [
        "({bool} AND {bool})", "({bool} OR {bool})", "({bool} OR {bool})", "(NOT {bool})",
        "({bool} IS TRUE)", "({bool} IS NOT FALSE)", "({text} LIKE 'a%')",
        "({text} ILIKE '%A%')", "({text}::text ~ '^[a-z]+$')", "({int} < {numeric})",
        "({numeric} = {int})", "({date} <= {timestamp})", "(({int}, {text}) < ({int}, {text}))",
        "({int} = {float})", "({text}::text NOT LIKE '%b_')", "({int} = ANY ({ints}))",
        "({numeric} < ALL ({numerics}))", "({text}::text <> ALL ({texts}))", "({ints} @> {ints})",
        "({texts} && {texts})", "({numerics} <@ {numerics})", "({jsonb} @> {jsonb})",
        "({jsonb} ? 'a')",
    ],
    "date": ["({date} + 31)", "{timestamp}::date", "({date} - ({int} % 40)::int)"],
    "time": ["({time} + interval '90 minutes')", "{timestamp}::time"],
    "timestamp": [
        "({date} + interval '1 mon 2 hours')", "date_trunc('month', {timestamp})",
        "{date}::timestamp",
    ],
    "interval": ["({timestamp} - {timestamp})", "({interval} + {interval})", "(- {interval})"],
    "uuid": ["md5({text}::text)::uuid", "upper({uuid}::text)::uuid"],
    "bytea": ["({bytea} || {bytea})", "substr({bytea}, 2)", "convert_to({text}::text, 'UTF8')"],
    "jsonb": [
        "({jsonb} -> 'a')", "({jsonb} -> 0)", "({jsonb} #> '{bb,a}')", "({jsonb} || {jsonb})",
        "to_jsonb({ints})", "to_jsonb({numeric})",
        "jsonb_build_object('a', {int}, 's', {text}::text)",
    ],
    "ints": [
        "({ints} || {ints})", "({ints})[2:]", "ARRAY[({int} % 9)::int, 1]",
        "array_remove({ints}, 0)",
    ],
    "numerics": ["({numerics} || {numeric})", "{ints}::numeric[]", "array_remove({numerics}, 1)"],
    "texts": ["({texts} || {text}::text)", "string_to_array({text}::text, 'b')", "{ints}::text[]"],
}  # fmt: skip

_WITHOUT_MAX = ("bool", "uuid", "bytea", "jsonb")
# Each is a call and the family of its result.
_AGGREGATES = [
    ("count(*)", "int"), ("count(*)", "int"), ("count({any})", "int"), ("sum({int})", "numeric"),
    ("sum({numeric})", "numeric"), ("sum({float})", "float"), ("sum({interval})", "interval"),
    ("bool_and({bool})", "bool"), ("bool_or({bool})", "bool"), ("every({bool})", "bool"),
    ("bit_or({int})", "int"), ("regr_count({int}, {float})", "int"),
    ("round(avg({int}), 3)", "numeric"), ("round(avg({numeric}), 3)", "numeric"),
    *[("min({int})", "int"), ("max({int})", "int"), ("min({text})", "text")] * 2,
    *[(f"max({{{family}}})", family) for family in TYPES if family not in _WITHOUT_MAX],
]  # fmt: skip
_INEXACT_AGGREGATES = [
    "avg({int})", "avg({numeric})", "avg({float})", "var_pop({int!})", "variance({float})",
    "stddev_samp({int!})", "stddev_pop({float})", "var_samp({numeric!} % 1000)",
    "covar_pop({float}, {int!} % 50)", "covar_samp({float}, {float})", "regr_avgx({int}, {float})",
    "regr_sxx({float}, {float})",
]  # fmt: skip
_PIVOTS = [
    ("sum(CASE WHEN TEST THEN {numeric} END)", "numeric"),
    ("sum(CASE WHEN TEST THEN {int} ELSE 0 END)", "numeric"),
    ("count(CASE WHEN TEST THEN {int} END)", "int"),
    ("count(*) FILTER (WHERE TEST)", "int"),
    ("max(CASE WHEN TEST THEN {text} ELSE {text} END)", "text"),
]
_FRAME_STARTS = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING"]
_FRAME_ENDS = ["1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "3 FOLLOWING", "UNBOUNDED FOLLOWING"]
_EXCLUSIONS = ["", "", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"]


class Expressions:
    def __init__(self, random: Random) -> None:
        self.random = random

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def subquery(self, family: str, scope: Scope) -> str | None:
        """An expression that holds a subquery, if the statement has room for one more."""
        raise NotImplementedError

    def family_in(self, scope: Scope) -> str:
        return (
            self.random.choice(scope).family
            if scope and self.chance(0.7)
            else any_family(self.random)
        )

    def leaf(self, family: str, scope: Scope) -> str:
        fields = [field.sql for field in scope if field.family == family]
        return self.random.choice(fields) if fields else literal(self.random, family)

    def expression(self, family: str, scope: Scope, depth: int = 2, nested: bool = True) -> str:
        """With `nested`, it may hold subqueries."""
        if nested and self.chance(0.12) and (found := self.subquery(family, scope)):
            return found
        if family == "bool" and depth > 0 and self.chance(0.6):
            return self._test(scope, depth - 1, nested)
        if depth <= 0 or (family != "bool" and self.chance(0.55)):
            if self.chance(0.02):
                return f"NULL::{TYPES[family][-1]}"
            return self.leaf(family, scope if self.chance(0.88) else ())
        if family == "int" and self.chance(0.1):
            return self._guarded_division(scope, nested)
        same = f"{{{family}}}"
        generic = [
            f"CASE WHEN {{bool}} THEN {same} ELSE {same} END",
            f"CASE WHEN {{bool}} THEN {same} WHEN {{bool}} THEN {same} END",
            f"coalesce({same}, {same})",
            f"nullif({same}, {same})",
            f"{self.random.choice(['greatest', 'least'])}({same}, {same})",
        ]
        template = self.random.choice(generic if self.chance(0.3) else _TEMPLATES[family])
        return f"({self.fill(template, scope, depth - 1, nested)})"

    def fill(self, template: str, scope: Scope, depth: int, nested: bool = False) -> str:
        def operand(match: re.Match[str]) -> str:
            family = self.family_in(scope) if match[1] == "any" else match[1]
            return (
                self.leaf(family, scope)
                if match[2]
                else self.expression(family, scope, depth, nested)
            )

        return re.sub(r"\{(\w+)(!?)\}", operand, template)

    def _guarded_division(self, scope: Scope, nested: bool) -> str:
        divisor = self.leaf("int", scope)
        quotient = f"100 / {divisor}"
        if nested and "(" not in divisor and self.chance(0.5):
            quotient = f"(SELECT max(g / {divisor}) FROM generate_series(1, 9) g)"
        return f"(CASE WHEN {divisor} <> 0 THEN {quotient} ELSE 0 END)"

    def _test(self, scope: Scope, depth: int, nested: bool) -> str:
        family = self.family_in(scope)
        left = self.expression(family, scope, depth, nested)
        right = self.expression(family, scope if self.chance(0.5) else (), depth, nested)
        negated = self.random.choice(["", "", "NOT "])
        match self.random.randrange(10):
            case 0:
                return f"({left} IS {self.random.choice(['', 'NOT '])}NULL)"
            case 1:
                return f"({left} IS {negated}DISTINCT FROM {right})"
            case 2:
                return f"({left} {negated}BETWEEN {right} AND {literal(self.random, family)})"
            case 3:
                options = [literal(self.random, family) for _ in range(self.random.randint(1, 4))]
                return f"({left} {negated}IN ({', '.join([*options, right])}))"
        return f"({left} {self.random.choice(COMPARISONS)} {right})"

    def comparison(self, left: Scope, right: Scope, operator: str = "=") -> str:
        """A condition that ties two sets of columns together."""
        shared = [field.family for field in left if any(field.family == f.family for f in right)]
        family = (
            "int" if "int" in shared and self.chance(0.5) else self.random.choice(shared or ["int"])
        )
        one, other = self.leaf(family, left), self.leaf(family, right)
        if self.chance(0.12):
            other = self.expression(family, right, 1, nested=False)
        return f"{one} {operator} {other}" if self.chance(0.5) else f"{other} {operator} {one}"

    def direction(self) -> str:
        return self.random.choice(["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])

    def aggregate(self, scope: Scope, inexact: bool, over: str = "") -> Field:
        if not over and self.chance(0.12):
            return self._ordered_aggregate(scope, inexact)
        template, family = self.random.choice(_AGGREGATES)
        if inexact and self.chance(0.3):
            template, family = self.random.choice(_INEXACT_AGGREGATES), INEXACT
        if not over and "*" not in template and self.chance(0.2):
            template = template.replace("({", "(DISTINCT {", 1)
        suffix = " FILTER (WHERE {bool})" * self.chance(0.15) + over
        call, rounding, _ = template.partition(", 3)")
        return Field(self.fill(call + suffix + rounding, scope, 1, self.chance(0.1)), family)

    def pivot(self, scope: Scope) -> list[Field]:
        """Aggregates that each test the same column for another value."""
        tested = self.random.choice(scope)
        calls = []
        for _ in range(4):
            template, family = self.random.choice(_PIVOTS)
            operator, value = self.random.choice(COMPARISONS), literal(self.random, tested.family)
            test = f"{tested.sql} {operator} {value}"
            calls.append(Field(self.fill(template, scope, 0).replace("TEST", test), family))
        return calls

    def _ordered_aggregate(self, scope: Scope, inexact: bool) -> Field:
        family = self.family_in(scope)
        order = f"WITHIN GROUP (ORDER BY {self.leaf(family, scope)}{self.direction()})"
        text = f"{self.leaf('text', scope)}::text"
        distinct = self.random.choice(["", "DISTINCT "])
        choices = [
            Field(f"string_agg({distinct}{text}, ',' ORDER BY {text}{self.direction()})", "text"),
            Field(f"percentile_disc({self.random.choice([0, 0.3, 0.5, 1])}) {order}", family),
            Field(f"mode() {order}", family),
            Field(f"array_agg({distinct}{text} ORDER BY {text}{self.direction()})", "texts"),
            Field(f"jsonb_agg({distinct}{text} ORDER BY {text})", "jsonb"),
        ]
        median = f"percentile_cont(0.4) WITHIN GROUP (ORDER BY {self.leaf('int', scope)})"
        return self.random.choice(choices + [Field(median, INEXACT)] * inexact)

    def windows(self, scope: Scope, key: Scope, inexact: bool) -> list[Field]:
        """Rows that agree on `key` are interchangeable, so ordering by it leaves no real ties."""
        total = self._order([*self.random.sample(scope, 1), *key])
        partition = self._partition(scope)
        calls = []
        for _ in range(self.random.randint(1, 3)):
            if self.chance(0.5):
                calls.append(self._by_position(scope, f"{partition} {total}", inexact))
            else:
                calls.append(self._by_peers(scope, inexact))
        return calls

    def _partition(self, scope: Scope) -> str:
        fields = self.random.choices(scope, k=self.random.choice([0, 1, 1, 2]))
        return f"PARTITION BY {', '.join(field.sql for field in fields)}" if fields else ""

    def _order(self, fields: Scope) -> str:
        return f"ORDER BY {', '.join(field.sql + self.direction() for field in fields)}"

    def _frame(self, unit: str) -> str:
        start = self.random.randrange(len(_FRAME_STARTS))
        end = self.random.choice(_FRAME_ENDS[max(0, start - 2) :])
        return f"{unit} BETWEEN {_FRAME_STARTS[start]} AND {end}{self.random.choice(_EXCLUSIONS)}"

    def _by_position(self, scope: Scope, window: str, inexact: bool) -> Field:
        framed = f" OVER ({window} {self._frame('ROWS')})"
        if self.chance(0.4):
            return self.aggregate(scope, inexact, framed)
        field = self.random.choice(scope)
        call, family = self.random.choice(
            [
                ("row_number()", "int"),
                ("ntile(3)", "int"),
                (f"lag({field.sql})", field.family),
                (f"lead({field.sql}, 2, {field.sql})", field.family),
                (f"first_value({field.sql})", field.family),
                (f"last_value({field.sql})", field.family),
                (f"nth_value({field.sql}, 2)", field.family),
            ]
        )
        return Field(call + framed, family)

    def _by_peers(self, scope: Scope, inexact: bool) -> Field:
        field = self.random.choice(scope)
        partition, order = self._partition(scope), self._order([field])
        if self.chance(0.3):
            ranks = [("rank", "int"), ("dense_rank", "int")]
            ranks += [("percent_rank", INEXACT), ("cume_dist", INEXACT)] * inexact
            name, family = self.random.choice(ranks)
            return Field(f"{name}() OVER ({partition} {order})", family)
        unit = (
            "RANGE"
            if field.family in ("int", "numeric", "float") and self.chance(0.6)
            else "GROUPS"
        )
        extent = self.random.choice(["", order, f"{order} {self._frame(unit)}"])
        return self.aggregate(scope, inexact, f" OVER ({partition} {extent})")
