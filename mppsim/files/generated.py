"""Benchmark data that each segment makes its own part of."""

import itertools
import math
import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.errors import SqlError, SqlState, missing_extra
from mppsim.plan.manifest import JoinRows, TpcTable

_BATCH_ROWS = 2**17
_SEED = 1
_SCALE_PER_PART = 2  # bounds the Parquet on a segment's disk, and the wait for a cancel


def write_tpc(suite: str, scale: float, directory: Path, *options: str) -> None:
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    if not generator.exists():
        raise missing_extra(generator.name, "bench")
    command = [str(generator), suite, "parquet", "-q", f"-s={scale}", "-o", str(directory)]
    outcome = subprocess.run([*command, *options], capture_output=True, text=True)
    if outcome.returncode:
        raise SqlError(SqlState.IO_ERROR, "tpcgen-cli failed", detail=outcome.stderr.strip())


def tpc_files(recipe: TpcTable, segment: int, segments: int, scratch: Path) -> Iterator[bytes]:
    """One segment's Parquet files. Each lasts until the next is asked for."""
    parts = segments * math.ceil(recipe.scale / _SCALE_PER_PART / segments)
    scratch.mkdir(exist_ok=True)
    for part in range(segment + 1, parts + 1, segments):
        options = [f"--tables={recipe.name}", f"--parts={parts}", f"--part={part}", "-n=1"]
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            write_tpc(recipe.suite, recipe.scale, Path(directory), *options)
            yield from map(os.fsencode, sorted(Path(directory).rglob("*.parquet")))


def join_schema(recipe: JoinRows) -> pa.Schema:
    fields = {"id": pa.string() if recipe.has_text_key else pa.int64()}
    fields["pad"] = pa.dictionary(pa.int8(), pa.string())
    if recipe.has_payload:
        fields["payload"] = pa.int64()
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
