"""The rows of the mixed benchmark: a web shop's log, with skew, NULLs and much text.

`mixed_queries/schema.sql` describes the tables. The same number of events gives the same rows.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.files.generated import scatter_numbers

QUERIES = Path(__file__).with_name("mixed_queries")
_FILE_ROWS = 2**20
_SEED = 1
_SYLLABLES = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"]
_WORDS = pa.array(
    [a + b + c for c in ("", "n", "ra", "sto") for b in _SYLLABLES for a in _SYLLABLES]
)
_KINDS = pa.array(["view", "click", "search", "cart", "buy", "rate", "share", "return"])
_STATUSES = np.array([200, 304, 302, 404, 403, 500, 503], np.int16)
_START, _SECONDS_PER_YEAR = np.datetime64("2024-01-01", "s"), 366 * 86_400
_GAUGES = 10  # columns of each of two types in the wide table

Columns = dict[str, np.ndarray | pa.Array]


def write_tables(events: int, directory: Path) -> None:
    """As TABLE/N.parquet."""
    sizes = {"events": events, "bands": 40}
    for table, share in {"sessions": 8, "users": 10, "readings": 10, "products": 100}.items():
        sizes[table] = max(events // share, 1)

    def write(table: str, first: int) -> None:
        ids = np.arange(first, min(first + _FILE_ROWS, sizes[table]))
        random = np.random.default_rng([_SEED, list(sizes).index(table), first])
        rows = pa.table(_TABLES[table](_Draw(random, ids, sizes)))
        (directory / table).mkdir(exist_ok=True)
        pq.write_table(rows, directory / table / f"{first:011}.parquet", use_dictionary=False)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        files = [(table, first) for table in sizes for first in range(0, sizes[table], _FILE_ROWS)]
        for written in [threads.submit(write, *file) for file in files]:
            written.result()


class _Draw:
    """Random columns for the rows `ids` of a table."""

    def __init__(self, random: np.random.Generator, ids: np.ndarray, sizes: dict[str, int]) -> None:
        self.random, self.ids, self.sizes = random, ids, sizes

    def even(self, count: int) -> np.ndarray:
        return self.random.integers(0, count, len(self.ids))

    def skewed(self, count: int) -> np.ndarray:
        """By Zipf's law: number n is about as frequent as 1 / (n + 1)."""
        return ((count + 1) ** self.random.random(len(self.ids))).astype(np.int64) - 1

    def popular(self, table: str) -> np.ndarray:
        """Skewed ids of `table`, with the frequent ones far apart."""
        return self.skewed(self.sizes[table]) * 1_000_003 % self.sizes[table]

    def sizes_around(self, median: float) -> np.ndarray:
        return median * self.random.lognormal(size=len(self.ids))

    def word(self, count: int = len(_WORDS)) -> pa.Array:
        return _WORDS.take(self.skewed(count))

    def phrase(self, words: int) -> pa.Array:
        return pc.binary_join_element_wise(*[self.word() for _ in range(words)], " ")

    def money(self, median: float) -> pa.Array:
        cents = np.zeros((len(self.ids), 2), np.int64)
        cents[:, 0] = self.sizes_around(100 * median)
        return pa.Array.from_buffers(pa.decimal128(12, 2), len(cents), [None, pa.py_buffer(cents)])

    def with_nulls(self, share: float, values: np.ndarray | pa.Array) -> pa.Array:
        return pc.if_else(self.random.random(len(self.ids)) < share, None, pa.array(values))


def _text(*parts: str | np.ndarray | pa.Array) -> pa.Array:
    texts = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, "")


def _token(sessions: np.ndarray) -> pa.Array:
    return _text(scatter_numbers(sessions + 1))


def _events(draw: _Draw) -> Columns:
    progress = draw.ids / draw.sizes["events"]
    seconds = (progress * _SECONDS_PER_YEAR).astype(np.int64) + draw.even(3600)
    sessions = (progress * draw.sizes["sessions"]).astype(np.int64) + draw.even(5000)
    page = draw.skewed(100_000)
    return {
        "id": draw.ids,
        "happened": (_START + seconds).astype("datetime64[us]"),
        "user_id": draw.popular("users").astype(np.int32),
        "token": _token(sessions % draw.sizes["sessions"]),
        "kind": _KINDS.take(draw.skewed(len(_KINDS))),
        "product_id": draw.with_nulls(0.3, draw.popular("products").astype(np.int32)),
        "url": _text("https://", draw.word(200), ".example/", draw.word(), "/", page),
        "phrase": draw.with_nulls(0.8, draw.phrase(2)),
        "amount": draw.with_nulls(0.6, draw.money(30)),
        "seconds": draw.sizes_around(2),
        "status": _STATUSES[draw.skewed(len(_STATUSES))],
        "bytes": draw.sizes_around(20_000).astype(np.int32),
    }


def _sessions(draw: _Draw) -> Columns:
    return {
        "token": _token(draw.ids),
        "browser": _text(draw.word(12), "/", draw.skewed(40)),
        "campaign": draw.with_nulls(0.7, draw.word(500)),
    }


def _users(draw: _Draw) -> Columns:
    return {
        "id": draw.ids.astype(np.int32),
        "email": _text(draw.word(), ".", draw.word(), draw.ids, "@", draw.word(300), ".example"),
        "name": pc.utf8_title(draw.phrase(2)),
        "country": draw.word(150),
        "born": draw.with_nulls(0.25, np.datetime64("1950-01-01") + draw.even(20_000)),
        "invited_by": draw.with_nulls(0.5, draw.popular("users").astype(np.int32)),
    }


def _products(draw: _Draw) -> Columns:
    return {
        "id": draw.ids.astype(np.int32),
        "title": draw.phrase(5),
        "category": draw.word(60),
        "price": draw.money(30),
    }


def _readings(draw: _Draw) -> Columns:
    columns: Columns = {"id": draw.ids, "device": draw.even(1000).astype(np.int32)}
    for number in range(_GAUGES):
        columns[f"level{number}"] = draw.with_nulls(0.05 * number, draw.sizes_around(10))
        columns[f"count{number}"] = draw.skewed(4 ** (number + 1)).astype(np.int32)
    return columns | {"place": draw.word(), "remark": draw.phrase(12)}


def _bands(draw: _Draw) -> Columns:
    edges = (500 * 1.25 ** np.arange(len(draw.ids) + 1)).astype(np.int32)
    return {"id": draw.ids.astype(np.int32), "low": edges[:-1], "high": edges[1:]}


_TABLES: dict[str, Callable[[_Draw], Columns]] = {
    "events": _events,
    "sessions": _sessions,
    "users": _users,
    "products": _products,
    "readings": _readings,
    "bands": _bands,
}
