"""Each expression of expressions.sql has PostgreSQL's type, and its value or error in each row."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import psycopg
import pytest

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import BOOLEAN, TEXT
from mppsim.errors import SqlError
from mppsim.executor.expressions import compile_condition, compile_expression, evaluate_constant
from mppsim.plan.expressions import Constant, substitute
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import Scan
from mppsim.plan.tree import descendants
from mppsim.settings import Settings
from mppsim.storage.encoding import encode
from mppsim.values.formatting import to_text
from mppsim.values.parsing import from_text
from tests.support.catalog import MemoryCatalog

HERE = Path(__file__).parent
SAMPLES = (HERE / "samples.sql").read_text()
LINES = [
    line
    for line in (HERE / "expressions.sql").read_text().splitlines()
    if line and not line.startswith("--")
]
ZONE = "Europe/Berlin"
SETTINGS = Settings().set("timezone", ZONE)
ENV = SimpleNamespace(parameters={}, settings=SETTINGS, now=10**15, check_interrupt=lambda: None)
CATALOG = MemoryCatalog(SAMPLES.partition(";")[0])

# Enough copies of each row for dictionaries, tables of dates and Arrow's parsers to be used.
COPIES = 40


class Failure(NamedTuple):
    state: str


def texts_of(cursor):
    result = cursor.pgresult
    columns = [
        [result.get_value(r, c) for r in range(result.ntuples)] for c in range(result.nfields)
    ]
    return [[None if value is None else value.decode() for value in column] for column in columns]


@pytest.fixture(scope="module")
def samples(postgres):
    """The text of each column of the table."""
    postgres.execute(f"SET TimeZone = '{ZONE}'; {SAMPLES}")
    return texts_of(postgres.execute("SELECT * FROM samples ORDER BY id"))


def expected(postgres, sql, rows):
    """PostgreSQL's name for the type, and its text or failure for each row."""
    name, outcomes = None, []
    for row in range(1, rows + 1):
        try:
            query = f"SELECT {sql}, pg_typeof({sql}) FROM samples WHERE id = {row}"
            (outcome,), (name,) = texts_of(postgres.execute(query))
        except psycopg.Error as error:
            outcome = Failure(error.sqlstate)
        outcomes.append(outcome)
    return name, outcomes


def attempt(compute, *args):
    try:
        return compute(*args)
    except SqlError as error:
        return Failure(error.state.value)


def shown(vector, type):
    return to_scalars(to_text(vector, type, ZONE), TEXT)


def on_batch(expression, batch):
    vector = compile_expression(expression, ENV)(batch)
    if vector.bounds is not None:
        assert vector.bounds[0] <= vector.values.min() <= vector.values.max() <= vector.bounds[1]
    assert expression.type.scale in (None, vector.scale)
    if expression.type == BOOLEAN:
        rows = compile_condition(expression, ENV)(batch)
        passing = [row for row, value in enumerate(to_scalars(vector, BOOLEAN)) if value]
        assert list(range(batch.rows) if rows is None else rows) == passing
    return shown(vector, expression.type)


def on_constants(expression, columns, batch):
    values = {c.id: Constant(to_scalars(batch[c.id], c.type)[0], c.type) for c in columns}
    value = evaluate_constant(substitute(expression, values), ENV)
    return shown(from_scalars([value], expression.type), expression.type)[0]


def agree(ours, theirs, type):
    """Libraries differ in the last bit of a float; casts to text check how floats are written."""
    if ours != theirs and type.is_float and isinstance(ours, str) and isinstance(theirs, str):
        return float(ours) == pytest.approx(float(theirs), rel=1e-15, abs=0)
    return ours == theirs


def differences(postgres, samples, sql):
    count = len(samples[0])
    name, outcomes = expected(postgres, sql, count)
    bound = attempt(CATALOG.bind, f"SELECT {sql} FROM samples", SETTINGS)
    if isinstance(bound, Failure):
        yield from {(sql, "binding", bound, theirs) for theirs in outcomes if theirs != bound}
        return
    root = bound.statement.query.root
    (expression,), scan = (
        root.expressions,
        next(n for n in descendants(root) if isinstance(n, Scan)),
    )
    if name not in (None, expression.type.kind):
        yield sql, "type", expression.type, name
    places = dict(zip(scan.columns, scan.positions, strict=True))
    types = {column.id: column.type for column in places if places[column] >= 0}
    plain = {
        column.id: from_text(from_scalars(samples[place], TEXT), column.type, ZONE)
        for column, place in places.items()
        if place >= 0
    }
    stored = {id: encode(v, types[id], 1)[0].take(slice(0, count)) for id, v in plain.items()}
    good = np.array([r for r in range(count) if not isinstance(outcomes[r], Failure)], np.uint32)
    if 0 < len(good) < count and not can_fail(expression):
        yield sql, "can_fail", False, True
    for row in range(count):
        batch = Batch(count, plain).take(slice(row, row + 1))
        ours = attempt(on_constants, expression, [c for c in places if c.id in plain], batch)
        if not agree(ours, outcomes[row], expression.type):
            yield sql, f"constants of row {row + 1}", ours, outcomes[row]
        if row not in good and attempt(on_batch, expression, batch) != outcomes[row]:
            yield sql, f"row {row + 1}", attempt(on_batch, expression, batch), outcomes[row]
    for form, vectors, rows in (("plain", plain, good), ("stored", stored, np.tile(good, COPIES))):
        results = (
            attempt(on_batch, expression, Batch(count, vectors).take(rows)) if len(rows) else []
        )
        if isinstance(results, Failure):
            yield sql, form, results, "no error"
            continue
        for row, ours in set(zip(rows, results, strict=True)):
            if not agree(ours, outcomes[row], expression.type):
                yield sql, f"{form} row {row + 1}", ours, outcomes[row]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("line", LINES, ids=lambda line: re.sub(r"[^ -~]", "?", line[:40]))
def test_agrees_with_postgres(postgres, samples, line):
    found = [each for sql in line.split("; ") for each in differences(postgres, samples, sql)]
    assert not found, "\n".join(map(str, found))
