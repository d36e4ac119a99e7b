"""Thousands of random values through the kernels whose corners a few samples cannot reach."""

import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import DOUBLE, INTEGER, NUMERIC, REAL, TEXT, TIMESTAMPTZ
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.expressions import compile_condition, compile_expression, evaluate_constant
from mppsim.plan.casts import coerce
from mppsim.plan.expressions import Column, Constant, conjunction
from mppsim.plan.functions import resolve_call
from mppsim.settings import Settings
from mppsim.values.formatting import to_text
from mppsim.values.parsing import from_text

ROWS = 3000
ZONE = "America/Sao_Paulo"
ENV = SimpleNamespace(
    parameters={}, settings=Settings().set("timezone", ZONE), now=0, check_interrupt=lambda: None
)


def check(postgres, sql, build, type, *columns):
    """`sql` names the columns a and b; `build` makes the same expression from `Column`s."""
    vectors = [from_text(from_scalars(texts, TEXT), type, ZONE) for texts in columns]
    expression = build(*[Column(id, type) for id in range(len(columns))])
    result = compile_expression(expression, ENV)(Batch(len(columns[0]), dict(enumerate(vectors))))
    postgres.execute(f"SET TimeZone = '{ZONE}'")
    arrays = ", ".join([f"%s::text[]::{type}[]"] * len(columns))
    names = ", ".join("ab"[: len(columns)])
    query = f"SELECT concat({sql}) FROM unnest({arrays}) AS t ({names})"
    theirs = [text for (text,) in postgres.execute(query, columns)]
    ours = to_scalars(to_text(result, expression.type, ZONE), TEXT)
    assert [row for row in zip(*columns, ours, theirs, strict=True) if row[-1] != row[-2]] == []


def call(name):
    return lambda *args: resolve_call(name, args)


def decimals(rng, most_digits, scales):
    def one():
        digits = rng.randint(1, most_digits)
        size = rng.choice([rng.randrange(1, 10**digits), 10**digits - 1, 10 ** (digits - 1)])
        return f"{rng.choice('+-')}{size}e-{rng.choice(scales)}"

    return [one() for _ in range(ROWS)]


@pytest.mark.parametrize(("digits", "scales"), [(8, [2]), (18, [0]), (20, range(6))])
def test_numerics_have_the_same_digits(postgres, digits, scales):
    rng = random.Random(digits)
    a, b = decimals(rng, digits, scales), decimals(rng, digits, scales)
    for operator in ("+", "-", "*", "/", "%", "<"):
        check(postgres, f"a {operator.replace('%', '%%')} b", call(operator), NUMERIC, a, b)
    check(postgres, "sqrt(a)", call("sqrt"), NUMERIC, [text[1:] for text in a])
    for name in ("round", "trunc", "ceil", "floor"):
        check(postgres, f"{name}(a)", call(name), NUMERIC, a)
    # Scaled down exactly, since PostgreSQL writes some large floats with more digits.
    scaled = partial(call("*"), Constant(2.0**-80, DOUBLE))
    check(postgres, "a * 2::float8 ^ -80", scaled, NUMERIC, a)


@pytest.mark.parametrize("type", [REAL, DOUBLE], ids=str)
def test_floats_are_written_and_cast_alike(postgres, type):
    rng = random.Random(1)
    texts = [
        repr(round(rng.uniform(-9, 9), rng.randint(0, 17)) * 10.0 ** rng.randint(-9, 6))
        for _ in range(ROWS)
    ]
    check(postgres, "a", lambda column: column, type, texts)
    check(postgres, "a::numeric", lambda a: coerce(a, NUMERIC, "explicit"), type, texts)


def test_zones_shift_alike(postgres):
    seconds = np.random.default_rng(2).integers(-(2**31), 2**32, ROWS)
    texts = [str(moment) for moment in (seconds // 1800 * 1800).astype("M8[s]")]
    check(postgres, "a", lambda column: column, TIMESTAMPTZ, texts)
    check(postgres, "age(a, b)", call("age"), TIMESTAMPTZ, texts, texts[::-1])


def test_like_matches_alike(postgres):
    rng = random.Random(3)
    texts = ["".join(rng.choices("aabé", k=rng.randint(0, 30))) for _ in range(300)]
    for _ in range(150):
        pattern = "".join(rng.choices("%%%_aabé", k=rng.randint(0, 8)))
        sql = f"a LIKE '{pattern}'".replace("%", "%%")
        test = resolve_call("~~", [Column(0, TEXT), Constant(pattern, TEXT)])
        check(postgres, sql, lambda _, test=test: test, TEXT, texts)


def test_reordering_conjuncts_never_changes_the_rows():
    rng = np.random.default_rng(4)
    a, b, c = (Column(id, INTEGER) for id in range(3))

    def compared(left, operator, number):
        return resolve_call(operator, [left, Constant(number, INTEGER)])

    parts = [
        compared(a, ">", 10),
        compared(b, "<>", 0),
        compared(resolve_call("/", [a, b]), "<", 9),
    ]
    select = compile_condition(
        conjunction([*parts, compared(c, "<", 5), compared(a, "<", 900)]), ENV
    )
    for _ in range(40):
        x, y, z = (rng.integers(0, rng.choice([2, 20, 1000]), 5000) for _ in range(3))
        rows = select(Batch(5000, dict(enumerate(map(Vector, (x, y, z))))))
        wanted = (x > 10) & (y != 0) & (x // np.maximum(y, 1) < 9) & (z < 5) & (x < 900)
        assert rows.tolist() == np.flatnonzero(wanted).tolist()


def test_sleep_can_be_interrupted():
    def cancel():
        raise SqlError(SqlState.QUERY_CANCELED, "canceled")

    env = SimpleNamespace(check_interrupt=cancel)
    with pytest.raises(SqlError, match="canceled"):
        evaluate_constant(resolve_call("pg_sleep", [Constant(3600.0, DOUBLE)]), env)


@pytest.mark.parametrize(("digits", "scales"), [(6, [2]), (9, [0, 8, 9]), (24, range(18, 26))])
def test_logarithms_and_powers_have_the_same_digits(postgres, digits, scales):
    rng = random.Random(digits)
    sizes = [text[1:] for text in decimals(rng, digits, scales)[:1000]]
    sizes += ["0.9", "1.1", "0.99", "1.0001", "0.89999", "1.10001"]
    small = [f"{rng.uniform(-2, 2):.{rng.choice([0, 1, 4])}f}" for _ in sizes]
    check(postgres, "ln(a)", call("ln"), NUMERIC, [*sizes, "1"])
    check(postgres, "ln(a)", call("ln"), NUMERIC, sizes[:50] * 30)
    check(postgres, "log(a)", call("log"), NUMERIC, [*sizes, "1"])
    check(postgres, "exp(a)", call("exp"), NUMERIC, [f"{text}e1" for text in small])
    bases = [f"{rng.randint(101, 999)}e{rng.randint(-5, 1)}" for _ in sizes]
    check(postgres, "log(a, b)", call("log"), NUMERIC, bases, sizes)
    check(postgres, "a ^ b", call("power"), NUMERIC, bases, small)
    signed = [rng.choice(["0", text, f"-{text}"]) for text in bases]
    check(postgres, "a ^ b", call("power"), NUMERIC, signed, rng.choices("01245", k=len(signed)))
