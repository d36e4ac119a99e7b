"""The price list: what each step of a query costs one process, in nanoseconds.

The planner, the filters' gate, the adaptive give-up rule, replay and prediction all read it. Each
engine's figures, with their sources, are in a TOML file beside this one, which `engines` reads.
Here are the formulas for one row or one message. `optimizer.costs` adds them up for a plan node,
and `exchange.costs` for a filter.
"""

from functools import lru_cache

import msgspec

from mppsim.prices.engines import Engine, engine_of
from mppsim.settings import Settings
from netem import Link, parse_link

SLOT_BYTES = 16  # for each key of one of our hash tables
_CACHES_UNTIL_ALL_MISS = 16  # a hash table of this many caches gains nothing from the cache


class Prices(msgspec.Struct, frozen=True):
    """The prices that decisions go by. `mppsim.toml` explains each; a prediction uses more."""

    node: float
    motion: float
    scan_row: float
    scan_output: float
    skip_row: float
    select_row: float
    text_function: float
    group_row: float
    sort_row: float
    move_row: float
    move_byte: float
    remote_row: float
    hash_column: float
    hash_text: float
    probe_cached_table: float
    probe_large_table: float
    probe_dense_table: float
    fetch_match: float
    output_row: float
    compare_pair: float
    collect_key: float
    add_key: float
    probe_range: float
    probe_bitmap: float
    probe_bloom: float
    cache_miss: float
    wake_up: float
    message: float
    send_byte: float
    receive_byte: float
    escape_byte: float
    unescape_byte: float
    sparse_pack_byte: float
    zstd_pack_byte: float
    zstd_unpack_byte: float
    fold_by_byte: float
    fold_by_word: float
    fold_by_vector: float
    cache_bytes: int
    link_byte: float  # these two come from netem.link
    link_delay: float

    def table_misses(self, table_rows: float) -> float:
        """The share of the lookups in a hash table that cost `probe_large_table`."""
        size = table_rows * SLOT_BYTES
        return min(1.0, size / (_CACHES_UNTIL_ALL_MISS * self.cache_bytes))

    def misses(self, size: float) -> float:
        """The share of the accesses to so many bytes, at random, that miss the cache."""
        return 1 - self.cache_bytes / size if size > self.cache_bytes else 0.0

    def probe_table(self, table_rows: float) -> float:
        """To look one row up in a join's hash table."""
        slower = self.probe_large_table - self.probe_cached_table
        return self.probe_cached_table + self.table_misses(table_rows) * slower

    def build_table(self, table_rows: float) -> float:
        """To put one row in a join's hash table, fetching its columns."""
        return 2 * self.probe_table(table_rows) + self.output_row

    def bloom_miss(self, size: float) -> float:
        """What one access to a bloom filter of `size` bytes loses to cache misses."""
        return self.cache_miss * self.misses(size)

    def filter_gain(self, passing: float, saved: float, probe: float) -> float:
        """Of testing one row, if a test costs `probe` and each pruned row saves `saved`."""
        return (1 - passing) * saved - probe - passing * self.select_row

    def send(self, size: float) -> float:
        return self.message + size * self.send_byte

    def receive(self, size: float) -> float:
        return self.message + size * self.receive_byte

    def encode_part(self, framing: str, size: float, wire_size: float, is_text: bool) -> float:
        """To frame and send a part of `size` bytes."""
        packs = {"sparse_cobs": self.sparse_pack_byte, "zstd_cobs": self.zstd_pack_byte}
        packing = size * packs.get(framing, 0.0)
        return packing + is_text * wire_size * self.escape_byte + self.send(wire_size)

    def pick_up_part(
        self, framing: str, fold: str, size: float, wire_size: float, is_text: bool
    ) -> float:
        """To receive, decode and fold one. A sparse part is folded without being unpacked."""
        folded = min(size, wire_size) if framing == "sparse_cobs" else size
        unpacking = size * self.zstd_unpack_byte if framing == "zstd_cobs" else 0.0
        work = unpacking + folded * getattr(self, f"fold_by_{fold}")
        return work + is_text * wire_size * self.unescape_byte + self.receive(wire_size)


def prices_for(settings: Settings) -> Prices:
    return _on_link(engine_of(settings.optimizer_prices), settings.netem_link)


@lru_cache(64)
def _on_link(engine: Engine, link_text: str) -> Prices:
    link = parse_link(link_text) or Link()
    figures = {name: figure.ns for name, figure in engine.prices.items()} | {
        "cache_bytes": engine.cache_bytes,
        "link_byte": 1e9 / link.rate if link.rate else 0.0,
        "link_delay": 1e9 * link.delay,
    }
    return msgspec.convert(figures, Prices)
