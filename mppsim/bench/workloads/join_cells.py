"""The tables and the query of one cell of the join benchmark."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pyarrow as pa

from mppsim.bench.harness.foreign import ForeignConnection
from mppsim.bench.harness.peers import Peer
from mppsim.bench.harness.server import runs_on_ray
from mppsim.bench.workloads.options import Keys, Shape, Variant
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity
from mppsim.files.generated import join_batches, join_schema
from mppsim.plan.manifest import JoinRows

BUILD, PROBE = "bench_build", "bench_probe"
DUPLICATES = 3  # rows for each build key, in the variants that have duplicates


@dataclass(frozen=True)
class Side:
    """The recipe for one table. Equal recipes give equal rows."""

    table: str
    rows: int
    key_space: int  # keys stand for the numbers 1 to this
    keys: Keys
    has_text_key: bool
    has_payload: bool
    has_note: bool

    @property
    def recipe(self) -> JoinRows:
        is_build, is_scattered = self.table == BUILD, self.keys is Keys.SCATTERED
        extras = self.has_text_key, self.has_payload, self.has_note
        return JoinRows(is_build, self.rows, self.key_space, is_scattered, *extras)

    def serves_as(self, other: "Side") -> bool:
        """A payload that a query does not read makes no difference to it."""
        return self in (other, replace(other, has_payload=True))

    def reader(self) -> pa.RecordBatchReader:
        batches = join_batches(self.recipe, itertools.repeat(True))
        return pa.RecordBatchReader.from_batches(join_schema(self.recipe), batches)


@dataclass(frozen=True)
class Cell:
    keys: Keys
    build_keys: int
    match_percent: float  # as labelled; the real rate differs if the probe side is too short
    probe_rows: int
    variant: Variant = Variant.PLAIN

    @property
    def copies(self) -> int:
        return DUPLICATES if self.variant.has_duplicates else 1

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
        text, payload = self.variant is Variant.TEXT, self.variant.has_payload
        note = self.variant is Variant.WIDE and table == PROBE
        return Side(table, rows, key_space, self.keys, text, payload, note)

    @property
    def outputs(self) -> str:
        sums = ", sum(b.payload) AS build_sum, sum(p.payload) AS probe_sum"
        notes = ", count(p.note) AS notes"
        return "count(*)" + sums * self.variant.has_payload + notes * self.probe.has_note

    @property
    def sql(self) -> str:
        return f"SELECT {self.outputs} FROM {BUILD} b JOIN {PROBE} p ON b.id = p.id"

    @property
    def name(self) -> str:
        variant = "" if self.variant is Variant.PLAIN else f" {self.variant}"
        return f"{self.keys}{variant} {_short_count(self.build_keys)} {self.match_percent:g}%"


def in_loading_order(cells: Sequence[Cell]) -> list[Cell]:
    """The variants of a cell are neighbours, and share its probe table if their keys allow.

    They run forwards and backwards by turns, so that the next cell can keep the build table too.
    """
    variants: dict[Cell, list[Cell]] = {}
    for cell in cells:
        variants.setdefault(replace(cell, variant=Variant.PLAIN), []).append(cell)
    return [cell for at, each in enumerate(variants.values()) for cell in each[:: (-1) ** at]]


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
    if side.has_note:
        columns += ", note text"
    key = "pad" if side.table == BUILD else "id"
    placement = "RANDOMLY" if shape is Shape.SHUFFLED else f"BY ({key})"
    return f"CREATE TABLE {side.table} ({columns}) DISTRIBUTED {placement}"


class JoinTables:
    """The two tables on some servers and peers. A table is loaded only when a cell changes it."""

    def __init__(self, loaders: Sequence[Connection], peers: Sequence[Peer] = ()) -> None:
        self._loaders, self._peers = loaders, peers
        self._held: dict[str, tuple[Side, Shape]] = {}

    def hold(self, cell: Cell, shape: Shape, later: Sequence[Cell] = ()) -> None:
        """The probe table is given a payload if one of the `later` cells can then keep it."""
        wider = replace(cell.probe, has_payload=True)
        for side in (cell.build, wider if wider in [each.probe for each in later] else cell.probe):
            held = self._held.get(side.table)
            if not (held and held[0].serves_as(side) and held[1] is shape):
                self._load(side, shape)
                self._held[side.table] = side, shape

    def _load(self, side: Side, shape: Shape) -> None:
        """The peers load at the same time as the servers, from rows that are made only once.

        They are spared the column that no query reads, since they hold their tables in memory.
        """
        with activity(f"Loading {side.table}") as advance, ThreadPoolExecutor() as threads:
            reader, loads = side.reader, []
            if self._peers:
                rows = side.reader().read_all()
                reader, unpadded = rows.to_reader, rows.drop_columns("pad").to_reader
                loads = [threads.submit(peer.load, side.table, unpadded()) for peer in self._peers]
            for loader in self._loaders:
                ddl = side_ddl(side, shape)
                loader.sql(f"DROP TABLE IF EXISTS {side.table}")
                loader.sql(loader.adapt(ddl) if isinstance(loader, ForeignConnection) else ddl)
                if runs_on_ray(loader):
                    loader.generate(side.table, side.recipe, progress=advance)
                else:
                    loader.load(side.table, reader(), progress=advance)
                loader.sql(f"ANALYZE {side.table}")
            for load in loads:
                load.result()
