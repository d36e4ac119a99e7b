"""The tables and the query of one cell of the join benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.bench.join_options import Keys, Shape, Variant
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity

BUILD, PROBE = "bench_build", "bench_probe"
DUPLICATES = 3  # rows for each build key, in that variant
_BATCH_ROWS = 2**17
_SEED = 1


@dataclass(frozen=True)
class Side:
    """The recipe for one table. Equal recipes give equal rows."""

    table: str
    rows: int
    key_space: int  # keys stand for the numbers 1 to this
    keys: Keys
    has_text_key: bool
    has_payload: bool

    def reader(self) -> pa.RecordBatchReader:
        fields = {"id": pa.string() if self.has_text_key else pa.int64()}
        fields["pad"] = pa.dictionary(pa.int8(), pa.string())
        if self.has_payload:
            fields["payload"] = pa.int64()
        schema = pa.schema(fields)
        return pa.RecordBatchReader.from_batches(schema, self._batches(schema))

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        random = np.random.default_rng([_SEED, self.table == BUILD])
        pad = pa.array([("b" if self.table == BUILD else "p") * 16])
        for start in range(0, self.rows, _BATCH_ROWS):
            count = min(_BATCH_ROWS, self.rows - start)
            ids = pa.array(self._ids(start, count, random))
            if self.has_text_key:
                ids = pc.binary_join_element_wise("key", ids.cast(pa.string()), "-")
            columns = [ids, pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), pad)]
            if self.has_payload:
                columns.append(pa.array(random.integers(0, 1_000_000, count)))
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    def _ids(self, start: int, count: int, random: np.random.Generator) -> np.ndarray:
        if self.table == PROBE and self.keys is Keys.SCATTERED:
            return scatter_numbers(random.integers(1, self.key_space + 1, count))
        first = start + (
            self.table == PROBE
        )  # Anser's probe keys are g % KEY_SPACE + 1, from g = 1
        numbers = np.arange(first, first + count) % self.key_space + 1
        return scatter_numbers(numbers) if self.keys is Keys.SCATTERED else numbers


def scatter_numbers(numbers: np.ndarray) -> np.ndarray:
    """A one-to-one mixing of 63-bit numbers: each step can be undone."""
    for odd_factor in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        numbers = (numbers * odd_factor) & (2**63 - 1)
        numbers ^= numbers >> 31
    return numbers


@dataclass(frozen=True)
class Cell:
    keys: Keys
    build_keys: int
    match_percent: float  # as labelled; the real rate differs if the probe side is too short
    probe_rows: int
    variant: Variant = Variant.PLAIN

    @property
    def copies(self) -> int:
        return DUPLICATES if self.variant is Variant.DUPLICATES else 1

    @property
    def build(self) -> Side:
        return self._side(BUILD, self.build_keys * self.copies, self.build_keys)

    @property
    def probe(self) -> Side:
        # To two places, as in Anser's benchmark: 99% is 1.01 times the build keys.
        key_space = round(self.build_keys * round(100 / self.match_percent, 2))
        if self.keys is Keys.SEQUENTIAL:
            key_space = min(key_space, self.probe_rows + 1)  # any larger gives the same rows
        return self._side(PROBE, self.probe_rows, key_space)

    @property
    def real_match_percent(self) -> float:
        if self.keys is Keys.SCATTERED:
            return 100 * self.build_keys / self.probe.key_space
        # Rows g = 0 .. probe_rows would make whole laps and a part of one; there is no row 0.
        laps, rest = divmod(self.probe_rows + 1, self.probe.key_space)
        matches = laps * min(self.build_keys, self.probe.key_space) + min(rest, self.build_keys) - 1
        return 100 * matches / self.probe_rows

    def _side(self, table: str, rows: int, key_space: int) -> Side:
        text, payload = self.variant is Variant.TEXT, self.variant is Variant.PAYLOAD
        return Side(table, rows, key_space, self.keys, text, payload)

    @property
    def sql(self) -> str:
        sums = ", sum(b.payload) AS build_sum, sum(p.payload) AS probe_sum"
        outputs = "count(*)" + (sums if self.variant is Variant.PAYLOAD else "")
        return f"SELECT {outputs} FROM {BUILD} b JOIN {PROBE} p ON b.id = p.id"

    @property
    def name(self) -> str:
        variant = "" if self.variant is Variant.PLAIN else f" {self.variant}"
        return f"{self.keys}{variant} {_short_count(self.build_keys)} {self.match_percent:g}%"


def _short_count(count: int) -> str:
    for suffix, factor in (("M", 10**6), ("K", 10**3)):
        if count >= factor:
            return f"{count / factor:g}{suffix}"
    return str(count)


def shape_settings(shape: Shape) -> dict[str, str]:
    return {"optimizer_enable_motion_broadcast": "off"} if shape is Shape.SHUFFLED else {}


def side_ddl(side: Side, shape: Shape) -> str:
    columns = f"id {'text' if side.has_text_key else 'bigint'}, pad text"
    if side.has_payload:
        columns += ", payload bigint"
    key = "pad" if side.table == BUILD else "id"
    placement = "RANDOMLY" if shape is Shape.SHUFFLED else f"BY ({key})"
    return f"CREATE TABLE {side.table} ({columns}) DISTRIBUTED {placement}"


def load_side(
    connection: Connection,
    side: Side,
    shape: Shape,
    rows: pa.RecordBatchReader | None = None,
    adapt: Callable[[str], str] = str,
) -> None:
    """Create or replace the side's table, from its `rows` if they have been made already."""
    connection.sql(f"DROP TABLE IF EXISTS {side.table}")
    connection.sql(adapt(side_ddl(side, shape)))
    with activity(f"Loading {side.table}") as advance:
        connection.load(side.table, rows or side.reader(), progress=advance)
    connection.sql(f"ANALYZE {side.table}")
