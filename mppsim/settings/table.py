"""The one table of settings."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar, cast

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.settings.parsers import (
    BYTES,
    ENGINES,
    KILOBYTES,
    MAX_INT,
    MILLISECONDS,
    boolean,
    date_style,
    encoding,
    engine,
    integer,
    link,
    one_of,
    real,
    time_zone,
)
from mppsim.settings.profiles import PROFILES, STRATEGIES, Value

MESSAGE_LEVELS = ("debug", "log", "notice", "warning", "error")
MOST_SEGMENTS = 1024  # that a prediction may be for
MAX_RECURSION_LEVELS = 512
_NO_EFFECT = "Accepted so that Cloudberry scripts run; has no effect."
_PROFILED: Any = object()  # in place of a default: that of the profile `adaptive`
_PRESETS = {"anser.strategy": STRATEGIES, "anser.profile": PROFILES}
_T = TypeVar("_T", bound=Value)


@dataclass
class Setting(Generic[_T]):
    """As an attribute of `Settings`, it reads as its value."""

    parse: Callable[[str], _T] | None  # None if it is read-only
    default: _T
    description: str
    name: str = ""  # by default the attribute's, with a dot after an extension's prefix

    def __set_name__(self, owner: type, attribute: str) -> None:
        self._attribute = attribute
        self.name = self.name or re.sub("^(anser|rpt|netem|federation|target)_", r"\1.", attribute)
        if self.default is _PROFILED:
            self.default = cast(_T, PROFILES["adaptive"][self.name])

    def __get__(self, settings: "Settings", owner: type) -> _T:
        value = cast(_T, settings.changed.get(self.name.lower(), self.default))
        vars(settings)[self._attribute] = value  # later reads are plain attribute reads
        return value


class Settings:
    """An immutable set of values. anser.debug is read as `settings.anser_debug`."""

    # fmt: off
    anser_enable = Setting(boolean, True, "Master switch for runtime filters.")
    anser_runtime_filter = Setting(boolean, True, "Adds runtime filters to plans.")
    anser_strategy = Setting(one_of(*STRATEGIES), "adaptive",
        "Sets the profile, the placement and the transfer together.")
    anser_profile = Setting(one_of(*PROFILES), "adaptive",
        "Sets how filters are sized, sent and given up.")
    anser_bits_per_key = Setting(real(1, 64), _PROFILED, "Bloom filter bits for each key.")
    anser_hash_count = Setting(integer(1, 16), _PROFILED, "Most bits that one key sets.")
    anser_min_bytes = Setting(integer(64, 2**29, BYTES), _PROFILED, "Smallest bloom filter.")
    anser_max_bytes = Setting(integer(64, 2**29, BYTES), _PROFILED, "Largest filter.")
    anser_layout = Setting(one_of("blocked", "flat"), _PROFILED,
        "Whether a key's bits share a word or lie anywhere.")
    anser_fold = Setting(one_of("vector", "word", "byte"), _PROFILED, "The loop that ORs parts.")
    anser_abandon = Setting(one_of("adaptive", "never", "core", "anser"), _PROFILED,
        "The rule for giving a filter up.")
    anser_size_from = Setting(one_of("actual", "estimate", "rows", "hash_rows"), _PROFILED,
        "Sizes filters from the real key count, or from one of three estimates.")
    anser_exchange = Setting(one_of("auto", "always"), _PROFILED,
        "Whether a filter that could stay local is exchanged too.")
    anser_framing = Setting(one_of("sparse_cobs", "cobs", "base64", "zstd_cobs"), _PROFILED,
        "How parts are made free of NUL bytes.")
    anser_filter_type = Setting(one_of("all", "bf_only", "minmax_only", "exact"), _PROFILED,
        "Which kinds of filter may be built.")
    anser_topology = Setting(one_of("auto", "star", "host_fold", "tree", "peer"), _PROFILED,
        "Who sends parts and filters to whom.")
    anser_filter_every_join = Setting(boolean, _PROFILED,
        "Gives each join its own filter, whatever the gate says.")
    anser_lazy_build = Setting(boolean, _PROFILED,
        "Builds a large local filter only once probe rows show a gain.")
    anser_pause_probing = Setting(boolean, _PROFILED,
        "Stops probing a filter while it prunes too few rows.")
    anser_min_reject_pct = Setting(real(0, 100), _PROFILED,
        "Too few rows, as a percentage; 0 goes by the price list.")
    anser_delivery = Setting(one_of("push", "pull"), "push",
        "The star sends a filter whole, or in chunks on request.")
    anser_debug_delivery_chunk_bytes = Setting(integer(0, MAX_INT, BYTES), 0,
        "The size of a pulled chunk; 0 is 1 MB.")
    anser_placement = Setting(one_of("full", "v1", "v4", "own_join", "transfer_only"), "full",
        "Places filters anywhere, or only where a published design does.")
    anser_cost_gate = Setting(boolean, True, "Leaves out filters that would not pay.")
    anser_estimate_scale = Setting(real(1e-9, 1e9), 1.0,
        "Multiplies the key estimate that sizes filters.")
    anser_build_delay_ms = Setting(real(0, 1e6), 0.0,
        "Extra producer time before a part is published.")
    anser_pickup_ms_per_mb = Setting(real(0, 1e4), 0.0,
        "Extra coordinator time for each part received.")
    anser_push_ms_per_mb = Setting(real(0, 1e4), 0.0,
        "Extra coordinator time for each filter pushed.")
    anser_timeout_ms = Setting(integer(0, MAX_INT, MILLISECONDS), 10_000,
        "How long a consumer waits before it runs unfiltered.")
    anser_max_info_size = Setting(integer(1, 2**30 - 128), 68_157_440,
        "Largest serialized filter, in bytes.")
    anser_debug = Setting(boolean, False, "Logs each step of every exchange.")
    anser_audit = Setting(boolean, False, "Counts false positives for anser_last_audit; slow.")
    anser_transfer = Setting(one_of("both", "forward", "off"), "both",
        "Which passes of predicate transfer run.")
    anser_transfer_heuristic = Setting(one_of("join_order", "largest_root", "small_to_large"),
        "join_order", "How the transfer graph is oriented.")
    anser_flip_roots = Setting(boolean, True, "Makes the largest root the only one.")
    anser_in_list_threshold = Setting(integer(0, 2**20), 50,
        "Most keys that travel as an exact list.")
    rpt_enable = Setting(boolean, False, "Places filters as Cloudberry's RPT+ extension does.")
    rpt_debug = Setting(boolean, False, _NO_EFFECT)
    rpt_forward = Setting(boolean, True, "Runs the forward pass of RPT+.")
    rpt_backward = Setting(boolean, True, "Runs the backward pass of RPT+.")
    rpt_max_chain_depth = Setting(integer(1, 64), 4, "Most hops in a forward chain.")
    rpt_max_backward_consumers = Setting(integer(0, MAX_INT), 4,
        "Most scans that one backward filter serves.")
    rpt_forward_min_root_rows = Setting(real(0, 1e18), 10_000.0,
        "Fewest rows, on a segment, of a root that gets forward filters.")
    rpt_forward_max_selectivity = Setting(real(0, 1), 0.35,
        "Refuses a filter that keeps this share of the rows or more; 1 never does.")
    rpt_forward_max_exchange_ms = Setting(real(-1, 1e12), 10_000.0,
        "Most time for the exchanges of a chain or a backward filter; -1 is no limit.")
    rpt_forward_ms_per_mib_part = Setting(real(0, 1e6), 3.5, "Milliseconds to fold a part of 1 MB.")
    rpt_delivery_ms_per_mib = Setting(real(0, 1e6), 0.8, "Milliseconds to deliver 1 MB once.")
    rpt_cost_scan_row = Setting(real(0, 1e6), 0.00015, "Milliseconds for a row of an extra scan.")
    rpt_cost_scan_byte = Setting(real(0, 1e6), 0.000002, "Milliseconds for each of its bytes.")
    rpt_cost_build_row = Setting(real(0, 1e6), 0.0001, "Milliseconds to add a key to a filter.")
    rpt_cost_probe_row = Setting(real(0, 1e6), 0.00008, "Milliseconds to test a row.")
    rpt_cost_downstream_row = Setting(real(0, 1e6), 0.0006, "Milliseconds saved by a removed row.")
    rpt_forward_total_cost = Setting(boolean, True, "Weighs a chain's work against its benefit.")
    rpt_prefer_inplace = Setting(boolean, True, "Skips keys that an in-place filter covers.")
    rpt_key_survival = Setting(boolean, True,
        "Estimates the distinct keys that a source keeps, not just its share of the rows.")
    rpt_extended_safe_quals = Setting(boolean, True,
        "Lets extra scans keep comparisons of floats, dates and timestamps.")
    enable_eager_aggregate = Setting(one_of("on", "off", "force"), "on",
        "Aggregates below joins where it pays, or always.")
    enable_grouped_joins = Setting(boolean, True,
        "Lets eager aggregation group several inputs of many-to-many joins.")
    enable_intersect_join = Setting(one_of("on", "off", "force"), "on",
        "Closes a cycle of joins by intersecting lists where it pays, or always.")
    enable_or_join = Setting(boolean, True, "Hashes each arm of a join condition with OR.")
    enable_busy_key_spread = Setting(one_of("on", "off", "force"), "on",
        "Spreads a join's busy keys over all segments where it pays, or always.")
    optimizer_enable_motion_broadcast = Setting(boolean, True,
        "Lets plans broadcast a join's input.")
    federation_pushdown = Setting(boolean, True,
        "Sends joins, aggregates and keys to attached databases.")
    netem_link = Setting(link, "", "The emulated link between hosts, written as for tc netem.")
    netem_timeout_ms = Setting(integer(1, MAX_INT, MILLISECONDS), 10_000,
        "How long a link may deliver nothing before it breaks.")
    target_engine = Setting(engine, "", "The engine that statements are planned and priced for.")
    target_segments = Setting(integer(0, MOST_SEGMENTS), 0,
        "The target's segments; 0 is this cluster's.")
    target_hosts = Setting(integer(0, MOST_SEGMENTS), 0,
        "The hosts that those are on; 0 is this cluster's.")
    target_cores = Setting(real(0, 1e6), 0.0,
        "The cores of each host; 0 is enough for all its processes.")
    target_shared_cores = Setting(integer(0, 10**6), 0,
        "The cores that all hosts share, if they are emulated on one machine.")
    target_workers = Setting(integer(1, 16), 1, "The parallel workers of each segment.")
    target_link = Setting(lambda text: text if text == "netem.link" else link(text), "netem.link",
        "The link between the target's hosts, written as for tc netem.")
    target_scale = Setting(real(1e-6, 1e9), 1.0,
        "Multiplies the rows of each table that has no target_rows.")
    join_collapse_limit = Setting(integer(1, MAX_INT), 20,
        "At 1, explicit joins run in the order written.")
    optimizer_join_order = Setting(one_of("exhaustive2", "query"), "exhaustive2",
        "At query, joins run as written and build their right input.")
    optimizer_join_seed = Setting(integer(0, MAX_INT), 0,
        "Unless 0, joins run in a random order that this number picks.")
    optimizer_prices = Setting(one_of(*ENGINES), "mppsim",
        "Whose price list the planner and the filters go by.")
    enable_plan_cache = Setting(boolean, True, "Reuses the plan of a statement that is run again.")
    recursion_levels = Setting(integer(1, MAX_RECURSION_LEVELS), 2,
        "Levels of WITH RECURSIVE in a first plan; more are added if needed.")
    track_memory = Setting(boolean, False,
        "Measures peak_bytes in mppsim_last_statement, which is slow.")
    statement_timeout = Setting(integer(0, MAX_INT, MILLISECONDS), 0,
        "Cancels a statement after so many milliseconds; 0 never does.")
    statement_mem = Setting(integer(1, MAX_INT, KILOBYTES), 128_000,
        "Kilobytes a statement holds in a process; the rest spills.")
    memory_budget = Setting(None, "", "What the cluster may use on a machine; set at start.")
    gp_interconnect_queue_depth = Setting(integer(1, 4096), 8,
        "Batches that a sender may have in flight.")
    client_min_messages = Setting(one_of(*MESSAGE_LEVELS), "notice",
        "The lowest level of message that the client gets.")
    search_path = Setting(str, '"$user", public', "Schemas in which names are looked up.")
    check_function_bodies = Setting(boolean, True,
        "When off, as dumps set it, what cannot work here is kept with a warning.")
    enable_nestloop = Setting(boolean, True, _NO_EFFECT)
    enable_mergejoin = Setting(boolean, True, _NO_EFFECT)
    optimizer = Setting(boolean, True, _NO_EFFECT)
    jit = Setting(boolean, False, _NO_EFFECT)
    application_name = Setting(str, "", "The client's name for itself.")
    timezone = Setting(time_zone, "UTC",
        "The zone in which timestamptz is read and shown.", name="TimeZone")
    datestyle = Setting(date_style, "ISO, MDY", "How dates are written.", name="DateStyle")
    intervalstyle = Setting(one_of("postgres"), "postgres",
        "How intervals are written.", name="IntervalStyle")
    client_encoding = Setting(encoding, "UTF8", "The client's character set.")
    extra_float_digits = Setting(integer(1, 3), 1, "Floats always show their shortest exact form.")
    standard_conforming_strings = Setting(one_of("on"), "on",
        "Backslashes in strings are ordinary.")
    transaction_isolation = Setting(one_of("read committed"), "read committed",
        "Each statement sees one snapshot.")
    default_transaction_isolation = Setting(one_of("read committed"), "read committed",
        "The only isolation level.")
    transaction_read_only = Setting(boolean, False, "Whether this transaction refuses changes.")
    default_transaction_read_only = Setting(boolean, False,
        "Whether new transactions refuse changes.")
    default_table_access_method = Setting(None, "arrow", "How tables are stored.")
    ray_address = Setting(None, "", "The Ray cluster that runs the segments, if one does.")
    server_version = Setting(None, "15.0", "The PostgreSQL version whose SQL is followed.")
    server_version_num = Setting(None, 150000, "The same version as a number.")
    server_encoding = Setting(None, "UTF8", "The database's character set.")
    in_hot_standby = Setting(None, False, "The server is never a standby.")
    max_identifier_length = Setting(None, 63, "Longer names are cut to this many bytes.")
    max_index_keys = Setting(None, 32, "PostgreSQL's most columns in a key, which drivers ask for.")
    integer_datetimes = Setting(None, True, "Times are whole microseconds.")
    # fmt: on

    def __init__(self, changed: Mapping[str, Value] | None = None) -> None:
        self.changed = dict(changed or {})

    @cached_property
    def key(self) -> frozenset[tuple[str, Value]]:
        return frozenset(self.changed.items())

    def value(self, name: str) -> Value:
        """For a name that is known only at run time."""
        return self.changed.get(name.lower(), find_setting(name).default)

    @cached_property
    def plugins(self) -> str | None:
        """The values that are plug-ins' names, for people to read."""
        chosen = [f"{name}={value}" for name, value in _PLUGGED_IN if self.value(name) == value]
        return ", ".join(chosen) or None

    def set(self, name: str, text: str) -> "Settings":
        setting = find_setting(name)
        if setting.parse is None:
            message = f'parameter "{setting.name}" cannot be changed'
            raise SqlError(SqlState.CANT_CHANGE_RUNTIME_PARAM, message)
        try:
            value = setting.parse(text)
        except ValueError as error:
            message = f'invalid value for parameter "{setting.name}": "{text}"'
            raise invalid_parameter(message, hint=str(error)) from None
        if setting.name == "netem.link" and value and self.ray_address:
            raise SqlError(
                SqlState.FEATURE_NOT_SUPPORTED,
                "cannot emulate a link between the nodes of a Ray cluster",
                hint=f"Shape the real one on each node: tc qdisc add dev DEVICE root netem {value}",
            )
        knobs = _PRESETS[setting.name][str(value)] if setting.name in _PRESETS else {}
        return Settings(self.changed | knobs | {setting.name.lower(): value})

    def set_all(self, texts: Mapping[str, str]) -> "Settings":
        settings = self
        for name in presets_first(texts):
            settings = settings.set(name, texts[name])
        return settings

    def show(self, name: str) -> str:
        value = self.value(name)
        if isinstance(value, bool):
            return "on" if value else "off"
        return f"{value:.15g}" if isinstance(value, float) else str(value)


SETTINGS: dict[str, Setting[Any]] = {
    each.name.lower(): each for each in vars(Settings).values() if isinstance(each, Setting)
}
_PLUGGED_IN: list[tuple[str, str]] = []  # settings and values


def presets_first(names: Iterable[str]) -> list[str]:
    """A strategy and a profile go first, or they would undo the knobs given beside them."""
    return sorted(names, key=lambda name: [name.lower() != preset for preset in _PRESETS])


def choices_of(name: str) -> tuple[str, ...]:
    """Of a setting that takes one of several words."""
    parse = SETTINGS[name].parse
    assert isinstance(parse, partial)
    return tuple(parse.args[0])


def add_choice(name: str, value: str) -> None:
    """Let a setting take a plug-in's name, in this process."""
    description = f"{SETTINGS[name].description} A plug-in adds {value}."
    parse = one_of(*choices_of(name), value)
    SETTINGS[name] = replace(SETTINGS[name], description=description, parse=parse)
    _PLUGGED_IN.append((name, value))


def find_setting(name: str) -> Setting:
    if name.lower() not in SETTINGS:
        raise SqlError(SqlState.UNDEFINED_OBJECT, f'unrecognized configuration parameter "{name}"')
    return SETTINGS[name.lower()]
