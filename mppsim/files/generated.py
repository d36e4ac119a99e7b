"""Benchmark data that each segment makes its own part of."""

import itertools
import math
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.errors import SqlError, SqlState, missing_extra
from mppsim.plan.manifest import JoinRows, TpcTable

_BATCH_ROWS = 2**17
_SEED = 1
_NOTE_BYTES = 128
# A part of a TPC table is about 512 MB of Parquet. That bounds the disk, and the wait for a cancel.
_VALUES_PER_PART = 2**27
_SAMPLED_PARTS = 1000
_LEAST_SAMPLED_SCALE = 2  # below it, every table fits in a part


def write_tpc(suite: str, scale: float, directory: Path, *options: str) -> None:
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    if not generator.exists():
        raise missing_extra(generator.name, "bench")
    command = [str(generator), suite, "parquet", "-q", f"-s={scale}", "-o", str(directory)]
    outcome = subprocess.run([*command, *options], capture_output=True, text=True)
    if outcome.returncode:
        raise SqlError(SqlState.IO_ERROR, "tpcgen-cli failed", detail=outcome.stderr.strip())


def tpc_files(recipe: TpcTable, segment: int, segments: int, scratch: Path) -> Iterator[Path]:
    """One segment's Parquet files, in the rows' order. Each lasts until the next is asked for."""
    scratch.mkdir(parents=True, exist_ok=True)
    is_large = recipe.scale >= _LEAST_SAMPLED_SCALE
    samples = _tpc_samples(recipe.suite, recipe.scale, scratch) if is_large else {}
    values, numbers = samples.get(recipe.name, (0, []))
    parts = segments * max(math.ceil(values * _SAMPLED_PARTS / _VALUES_PER_PART / segments), 1)
    # Compression and dictionaries of numbers would more than double the generator's time.
    options = [f"--tables={recipe.name}", f"--parts={parts}", "--compression=UNCOMPRESSED"]
    options += [f"--column-encoding={name}=PLAIN" for name in numbers]
    options += ["--num-threads=1"] * (segments > 1)
    for part in range(segment + 1, parts + 1, segments):
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            write_tpc(recipe.suite, recipe.scale, Path(directory), *options, f"--part={part}")
            yield from sorted(Path(directory).rglob("*.parquet"))


@cache
def _tpc_samples(suite: str, scale: float, scratch: Path) -> dict[str, tuple[int, list[str]]]:
    """For each table, the values in the last of many parts, and its columns that are not text.

    The generator puts all rows of a small table in the first part, so such a table has none.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        last = f"--parts={_SAMPLED_PARTS}", f"--part={_SAMPLED_PARTS}"
        write_tpc(suite, scale, Path(directory), *last)
        footers = {path.parent.name: pq.read_metadata(path) for path in Path(directory).glob("*/*")}
    return {
        table: (
            footer.num_rows * footer.num_columns,
            [column.name for column in footer.schema if column.physical_type != "BYTE_ARRAY"],
        )
        for table, footer in footers.items()
    }


def join_schema(recipe: JoinRows) -> pa.Schema:
    fields = {"id": pa.string() if recipe.has_text_key else pa.int64()}
    fields["pad"] = pa.dictionary(pa.int8(), pa.string())
    if recipe.has_payload:
        fields["payload"] = pa.int64()
    if recipe.has_note:
        fields["note"] = pa.string()
    return pa.schema(fields)


def join_batches(recipe: JoinRows, turns: Iterator[bool]) -> Iterator[pa.RecordBatch]:
    """Those for which `turns` is true. Each is the same whoever makes it."""
    pad = pa.array([("b" if recipe.is_build else "p") * 16])
    for start in itertools.compress(range(0, recipe.rows, _BATCH_ROWS), turns):
        random = np.random.default_rng([_SEED, recipe.is_build, start])
        count = min(_BATCH_ROWS, recipe.rows - start)
        ids = pa.array(_join_ids(recipe, start, count, random))
        if recipe.has_text_key:
            ids = pc.binary_join_element_wise("key", ids.cast(pa.string()), "-")
        columns = [ids, pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), pad)]
        if recipe.has_payload:
            columns.append(pa.array(random.integers(0, 1_000_000, count)))
        if recipe.has_note:
            letters = random.integers(ord("a"), ord("q"), count * _NOTE_BYTES, np.uint8)
            ends = np.arange(count + 1, dtype=np.int32) * np.int32(_NOTE_BYTES)
            columns.append(pa.StringArray.from_buffers(count, *map(pa.py_buffer, (ends, letters))))
        yield pa.RecordBatch.from_arrays(columns, schema=join_schema(recipe))


def _join_ids(recipe: JoinRows, start: int, count: int, random: np.random.Generator) -> np.ndarray:
    if recipe.is_scattered and not recipe.is_build:
        return scatter_numbers(random.integers(1, recipe.key_space + 1, count))
    first = start + (not recipe.is_build)  # Anser's probe keys are g % KEY_SPACE + 1, from g = 1
    numbers = np.arange(first, first + count) % recipe.key_space + 1
    return scatter_numbers(numbers) if recipe.is_scattered else numbers


def scatter_numbers(numbers: np.ndarray) -> np.ndarray:
    """A one-to-one mixing of 63-bit numbers: each step can be undone."""
    for odd_factor in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        numbers = (numbers * odd_factor) & (2**63 - 1)
        numbers ^= numbers >> 31
    return numbers
