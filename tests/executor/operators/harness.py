"""Runs operators over made-up tables, and puts the same tables into PostgreSQL."""

import math
import random
import tempfile
from collections import Counter
from decimal import Context as DecimalContext
from decimal import Decimal
from itertools import count
from pathlib import Path

import numpy as np
from psycopg.adapt import Loader

from mppsim.columns import types as t
from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.executor.context import IDLE
from mppsim.executor.operators import operate
from mppsim.executor.workspace import Workspace
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import SharedScan
from mppsim.plan.tree import outputs
from mppsim.settings import Settings
from mppsim.values.literals import parse_literal

MONEY = t.SqlType(t.Kind.NUMERIC, 18, 2)
_WORDS = ["", "a", "A", "é", "abcdefgh", "abcdefghi", "abcdefgh" * 3, "abcdefgh" * 3 + "!", "z z"]
_NUMBERS = ["0", "0.00", "1", "1.0", "-1.50", "-1.5", "10", "1e30", "-1e30", "1e-20", str(-(2**63))]
_SPANS = [(1, 0, 0), (0, 30, 0), (0, 0, 86_400_000_000), (0, 1, 0), (0, -1, 5), (-2, 61, 0)]

# For each kind of column: its type, and how to draw a value.
DOMAINS = {
    "small": (t.INTEGER, lambda r: r.randint(-3, 8)),
    "dense": (t.INTEGER, lambda r: r.randint(1000, 1200)),
    "scattered": (t.BIGINT, lambda r: random.Random(r.randrange(40)).getrandbits(50)),
    "extreme": (t.BIGINT, lambda r: r.choice([-(2**63), 2**63 - 1, 2**62, -1, 0, 1])),
    "flag": (t.BOOLEAN, lambda r: r.random() < 0.5),
    "float": (t.DOUBLE, lambda r: r.choice([0.0, -0.0, 1.5, -2.25, 1e9, math.nan, math.inf])),
    "finite": (t.DOUBLE, lambda r: r.randint(-400, 400) / 8),
    "text": (t.TEXT, lambda r: r.choice(_WORDS) + r.choice(["", "", "x", "yy"])),
    "money": (MONEY, lambda r: f"{r.randint(-20, 20) * 5 / 100:.2f}"),
    "numeric": (t.NUMERIC, lambda r: f"{Decimal(r.choice(_NUMBERS)):f}"),
    "interval": (t.INTERVAL, lambda r: r.choice(_SPANS)),
}

_ids = count(1)


def new_column(type):
    return Column(next(_ids), type)


class Source:
    """Rows that a `FakeContext` serves in batches of varied sizes and encodings."""

    def __init__(self, columns, batches):
        self.columns, self.batches = tuple(columns), batches
        self.node = SharedScan(next(_ids), "source", self.columns, self.columns)

    @classmethod
    def of_arrays(cls, *arrays, type=t.BIGINT):
        columns = [new_column(type) for _ in arrays]
        vectors = {c.id: Vector(array) for c, array in zip(columns, arrays, strict=True)}
        return cls(
            columns, list(Batch(len(arrays[0]), vectors).split(len(arrays[0]) // 9 + 20_000))
        )


class Table(Source):
    """Random rows, also in PostgreSQL. Column "id" numbers them; the rest are named by domain."""

    def __init__(self, postgres, name, seed, rows, domains=tuple(DOMAINS)):
        draw = random.Random(f"{name}{seed}")
        self.column = {"id": new_column(t.INTEGER)}
        values = [list(range(rows))]
        for domain in domains:
            type, value = DOMAINS[domain]
            self.column[domain] = new_column(type)
            nulls, first = draw.choice([0, 0.15, 0.6]), draw.randint(0, rows // 2)
            values.append(
                [None if i >= first and draw.random() < nulls else value(draw) for i in range(rows)]
            )
        super().__init__(self.column.values(), [])
        start = 0
        while start < rows:
            stop = min(rows, start + draw.choice([1, 7, rows // 3 + 1]))
            pairs = zip(self.columns, values, strict=True)
            vectors = {c.id: _encode(cells[start:stop], c.type, draw) for c, cells in pairs}
            self.batches.append(Batch(stop - start, vectors))
            start = stop
        self._store(postgres, name, values)

    def _store(self, postgres, name, values):
        definitions = [
            f'"{label}" {c.type}' + (' collate "C"' if c.type.is_text else "")
            for label, c in self.column.items()
        ]
        postgres.execute(f"drop table if exists {name}")
        postgres.execute(f"create temporary table {name} ({', '.join(definitions)})")
        with postgres.cursor().copy(f"copy {name} from stdin") as copy:
            for row in zip(*values, strict=True):
                copy.write_row(
                    ["{} mon {} day {} us".format(*v) if isinstance(v, tuple) else v for v in row]
                )


def _encode(cells, type, draw):
    vector = from_scalars(cells, type)
    if type.is_text and draw.random() < 0.5:
        words = sorted({cell or "" for cell in cells} | {"unused"}, key=lambda word: word[::-1])
        codes = np.array([words.index(cell or "") for cell in cells], np.int32)
        return Vector(codes, vector.nulls, pool=Pool.of(words, distinct=True))
    if type.is_integer and draw.random() < 0.5:
        bounds = vector.known_bounds()
        return Vector(vector.values.astype(narrowest_dtype(*bounds)), vector.nulls, bounds=bounds)
    return vector


class FakeContext:
    """One process whose inputs are `Source`s. They keep the operators waiting between batches."""

    now = 0

    def __init__(self, *sources, segment=0, segments=1, skippable=True, memory=2**40):
        self.parameters, self.settings = {}, Settings()
        self.workspace = Workspace(memory, Path(tempfile.gettempdir()))
        self.segment, self.segments, self._skippable = segment, segments, skippable
        self._sources = {source.node.share: source for source in sources}
        self.started, self.abandoned, self.measured = [], [], Counter()

    def run(self, node):
        self.started.append(node)
        if isinstance(node, SharedScan):
            for batch in self._sources[node.share].batches:
                yield IDLE
                yield batch.take(slice(0, batch.rows))
        else:
            for batch in operate(node, self):
                assert batch is IDLE or batch.rows
                yield batch

    def batches(self, node):
        return [batch for batch in self.run(node) if batch is not IDLE]

    def rows(self, node, columns=None):
        rows = []
        for batch in self.batches(node):
            vectors = [(batch[c.id], c.type) for c in columns or outputs(node)]
            assert all(len(vector) == batch.rows for vector, _ in vectors)
            cells = [_python_values(*each) for each in vectors]
            rows += zip(*cells, strict=True) if cells else [()] * batch.rows
        return rows

    def arrays(self, node):
        batches = self.batches(node)
        return [np.concatenate([batch[c.id].values for batch in batches]) for c in outputs(node)]

    def can_skip(self, node):
        return self._skippable

    def abandon(self, node):
        self.abandoned.append(node)

    def check_interrupt(self):
        pass

    def measure(self, node, name, amount):
        self.measured[name] += amount


def _python_values(vector, type):
    values = to_scalars(vector, type)
    return [v and Decimal(v) for v in values] if type.kind is t.Kind.NUMERIC else values


class _IntervalLoader(Loader):
    def load(self, data):
        return parse_literal(bytes(data).decode(), t.Kind.INTERVAL, "UTC")


def ask(postgres, sql):
    cursor = postgres.cursor()
    cursor.adapters.register_loader("interval", _IntervalLoader)
    return cursor.execute(sql).fetchall()


def comparable(rows, exact_scale=False):
    """Rows in a form in which values that SQL calls equal are equal."""

    def cell(value):
        if isinstance(value, float):
            return "nan" if math.isnan(value) else float(f"{round(value, 7):.9g}")
        if isinstance(value, tuple):
            return (value[0] * 30 + value[1]) * 86_400_000_000 + value[2]
        if isinstance(value, Decimal):
            return f"{value:f}" if exact_scale else value.normalize(DecimalContext(prec=99))
        return value

    return [tuple(map(cell, row)) for row in rows]


def bag(rows, exact_scale=False):
    return Counter(comparable(rows, exact_scale))


def order_by(keys):
    """SQL for (domain, descending, nulls first) triples."""
    return ", ".join(
        f'"{name}" {"desc" if descending else "asc"} nulls {"first" if nulls_first else "last"}'
        for name, descending, nulls_first in keys
    )
