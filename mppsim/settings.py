"""The one table of settings, and the profiles that set several of them."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from zoneinfo import available_timezones

from mppsim.errors import SqlError, SqlState
from netem import parse_link

Value = bool | int | float | str

_BOOLEANS = dict.fromkeys(("on", "true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("off", "false", "f", "no", "n", "0"), False
)
_BYTES = {"B": 1, "kB": 2**10, "MB": 2**20, "GB": 2**30}
_KILOBYTES = {"kB": 1, "MB": 2**10, "GB": 2**20}
_MILLISECONDS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000}
_MAX_INT = 2**31 - 1
MESSAGE_LEVELS = ("debug", "log", "notice", "warning", "error")


@dataclass(frozen=True)
class Setting:
    name: str
    default: Value
    description: str
    parse: Callable[[str], Value] | None  # raises ValueError with a hint; None if read-only


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError("Available values: on, off.")
    return _BOOLEANS[text.lower()]


def _one_of(*choices: str) -> Callable[[str], str]:
    return partial(_choose, choices)


def _choose(choices: tuple[str, ...], text: str) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    if "on" in choices:
        spellings |= {word: "on" if truth else "off" for word, truth in _BOOLEANS.items()}
    if text.lower() not in spellings:
        raise ValueError(f"Available values: {', '.join(choices)}.")
    return spellings[text.lower()]


def _real(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            raise ValueError(f"Give a number from {low:g} to {high:g}.")
        return number

    return parse


def _integer(low: int, high: int, units: Mapping[str, int] | None = None) -> Callable[[str], int]:
    factors = {"": 1, **(units or {})}

    def parse(text: str) -> int:
        match = re.fullmatch(r"\s*(-?\d{1,18}(?:\.\d+)?)\s*([A-Za-z]*)\s*", text)
        if match and match[2] in factors:
            number = round(float(match[1]) * factors[match[2]])
            if low <= number <= high:
                return number
        suffix = f" Valid units are {', '.join(units)}." if units else ""
        raise ValueError(f"Give a whole number from {low} to {high}.{suffix}")

    return parse


def parse_bytes(text: str) -> int:
    """A size with its unit, such as 4GB. Raises ValueError."""
    return _integer(1, 2**60, _BYTES | {"TB": 2**40})(text)


def _link(text: str) -> str:
    parse_link(text)
    return text.strip()


def _time_zone(text: str) -> str:
    for name in available_timezones():
        if name.lower() == text.lower():
            return name
    raise ValueError("Give a name from the IANA time zone database, such as Europe/Berlin.")


def _encoding(text: str) -> str:
    if text.lower().replace("-", "") not in ("utf8", "unicode", "sql_ascii"):
        raise ValueError("Available values: UTF8.")
    return "UTF8"


def _date_style(text: str) -> str:
    if not set(text.lower().replace(",", " ").split()) <= {"iso", "mdy"}:
        raise ValueError("Available values: ISO, MDY.")
    return "ISO, MDY"


PROFILES: dict[str, dict[str, Value]] = {
    "adaptive": {
        # doc/experiments/sizing.md: memory accesses a row decide, and a floor only adds bytes.
        "anser.bits_per_key": 12.0,  # 1% false positives
        "anser.hash_count": 4,  # more do no better at 12 bits
        "anser.min_bytes": 16 * 2**10,
        "anser.max_bytes": 64 * 2**20,  # a low cap keeps the exchange and loses the pruning
        "anser.layout": "blocked",
        "anser.fold": "vector",  # doc/experiments/fold.md: at the memory bound, and costs nothing
        "anser.abandon": "adaptive",  # doc/experiments/abandon.md
        "anser.size_from": "actual",  # the same: a low estimate can make a filter useless
        "anser.exchange": "auto",
        "anser.framing": "sparse_cobs",  # doc/experiments/framing.md: zstd needs sparse bitsets
        "anser.filter_type": "all",
        "anser.topology": "auto",
        "anser.filter_every_join": False,
        "anser.lazy_build": True,
        "anser.pause_probing": True,
    },
    "classic": {
        "anser.bits_per_key": 16.0,
        "anser.hash_count": 10,
        "anser.min_bytes": 2**20,
        "anser.max_bytes": 64 * 2**20,
        "anser.layout": "flat",
        "anser.fold": "byte",
        "anser.abandon": "never",
        "anser.size_from": "estimate",
        "anser.exchange": "always",
        "anser.framing": "base64",
        "anser.filter_type": "bf_only",
        "anser.topology": "star",
        "anser.filter_every_join": True,
        "anser.lazy_build": False,
        "anser.pause_probing": False,
    },
}
PROFILES["aggressive"] = PROFILES["classic"] | {
    "anser.bits_per_key": 9.0,
    "anser.hash_count": 3,
    "anser.min_bytes": 128 * 2**10,
    "anser.max_bytes": 2 * 2**20,
    "anser.abandon": "core",
}


def _knob(name: str, description: str, parse: Callable[[str], Value]) -> Setting:
    return Setting(name, PROFILES["adaptive"][name], description, parse)


_NO_EFFECT = "Accepted so that Cloudberry scripts run; has no effect."

# fmt: off
SETTINGS = {setting.name.lower(): setting for setting in (
    Setting("anser.enable", True, "Master switch for runtime filters.", _boolean),
    Setting("anser.runtime_filter", True, "Adds runtime filters to plans.", _boolean),
    Setting("anser.profile", "adaptive", "Sets how filters are sized, sent and given up.",
            _one_of(*PROFILES)),
    _knob("anser.bits_per_key", "Bloom filter bits for each key.", _real(1, 64)),
    _knob("anser.hash_count", "Most bits that one key sets.", _integer(1, 16)),
    _knob("anser.min_bytes", "Smallest bloom filter.", _integer(64, 2**29, _BYTES)),
    _knob("anser.max_bytes", "Largest filter.", _integer(64, 2**29, _BYTES)),
    _knob("anser.layout", "Whether a key's bits share a word or lie anywhere.",
          _one_of("blocked", "flat")),
    _knob("anser.fold", "The loop that ORs parts.", _one_of("vector", "word", "byte")),
    _knob("anser.abandon", "The rule for giving a filter up.",
          _one_of("adaptive", "never", "core", "anser")),
    _knob("anser.size_from", "Sizes filters from the real key count or the estimate.",
          _one_of("actual", "estimate")),
    _knob("anser.exchange", "Whether a filter that could stay local is exchanged too.",
          _one_of("auto", "always")),
    _knob("anser.framing", "How parts are made free of NUL bytes.",
          _one_of("sparse_cobs", "cobs", "base64", "zstd_cobs")),
    _knob("anser.filter_type", "Which kinds of filter may be built.",
          _one_of("all", "bf_only", "minmax_only")),
    _knob("anser.topology", "Who sends parts and filters to whom.",
          _one_of("auto", "star", "host_fold", "tree", "peer")),
    _knob("anser.filter_every_join", "Gives each join its own filter, whatever the gate says.",
          _boolean),
    _knob("anser.lazy_build", "Builds a large local filter only once probe rows show a gain.",
          _boolean),
    _knob("anser.pause_probing", "Stops probing a filter while it prunes too few rows.", _boolean),
    Setting("anser.delivery", "push", "The star sends a filter whole, or in chunks on request.",
            _one_of("push", "pull")),
    Setting("anser.debug_delivery_chunk_bytes", 0, "The size of a pulled chunk; 0 is 1 MB.",
            _integer(0, _MAX_INT, _BYTES)),
    Setting("anser.placement", "full", "Places filters anywhere, or where a version of Anser does.",
            _one_of("full", "v1", "v4")),
    Setting("anser.cost_gate", True, "Leaves out filters that would not pay.", _boolean),
    Setting("anser.estimate_scale", 1.0, "Multiplies the key estimate that sizes filters.",
            _real(1e-9, 1e9)),
    Setting("anser.build_delay_ms", 0.0, "Extra producer time before a part is published.",
            _real(0, 1e6)),
    Setting("anser.pickup_ms_per_mb", 0.0, "Extra coordinator time for each part received.",
            _real(0, 1e4)),
    Setting("anser.push_ms_per_mb", 0.0, "Extra coordinator time for each filter pushed.",
            _real(0, 1e4)),
    Setting("anser.timeout_ms", 10_000, "How long a consumer waits before it runs unfiltered.",
            _integer(0, _MAX_INT, _MILLISECONDS)),
    Setting("anser.max_info_size", 68_157_440, "Largest serialized filter, in bytes.",
            _integer(1, 2**30 - 128)),
    Setting("anser.debug", False, "Logs each step of every exchange.", _boolean),
    Setting("anser.audit", False, "Counts false positives for anser_last_audit; slow.", _boolean),
    Setting("anser.transfer", "both", "Which passes of predicate transfer run.",
            _one_of("both", "forward", "off")),
    Setting("anser.transfer_heuristic", "join_order", "How the transfer graph is oriented.",
            _one_of("join_order", "largest_root")),
    Setting("anser.flip_roots", True, "Makes the largest root the only one.", _boolean),
    Setting("anser.in_list_threshold", 50, "Most keys that travel as an exact list.",
            _integer(0, 2**20)),
    Setting("enable_eager_aggregate", "on", "Aggregates below joins where it pays, or always.",
            _one_of("on", "off", "force")),
    Setting("optimizer_enable_motion_broadcast", True, "Lets plans broadcast a join's input.",
            _boolean),
    Setting("federation.pushdown", True, "Sends joins, aggregates and keys to attached databases.",
            _boolean),
    Setting("netem.link", "", "The emulated link between hosts, written as for tc netem.", _link),
    Setting("netem.timeout_ms", 10_000, "How long a link may deliver nothing before it breaks.",
            _integer(1, _MAX_INT, _MILLISECONDS)),
    Setting("join_collapse_limit", 20, "At 1, explicit joins run in the order written.",
            _integer(1, _MAX_INT)),
    Setting("optimizer_join_order", "exhaustive2",
            "At query, joins run as written and build their right input.",
            _one_of("exhaustive2", "query")),
    Setting("optimizer_prices", "mppsim", "Whose price list the planner and the filters go by.",
            _one_of("mppsim", "cloudberry")),
    Setting("enable_plan_cache", True, "Reuses the plan of a statement that is run again.",
            _boolean),
    Setting("track_memory", False, "Measures peak_bytes in mppsim_last_statement, which is slow.",
            _boolean),
    Setting("statement_timeout", 0, "Cancels a statement after so many milliseconds; 0 never does.",
            _integer(0, _MAX_INT, _MILLISECONDS)),
    Setting("statement_mem", 128_000, "Kilobytes a statement holds in a process; the rest spills.",
            _integer(1, _MAX_INT, _KILOBYTES)),
    Setting("memory_budget", "", "What the cluster may use on a machine; set at start.", None),
    Setting("gp_interconnect_queue_depth", 8, "Batches that a sender may have in flight.",
            _integer(1, 4096)),
    Setting("client_min_messages", "notice", "The lowest level of message that the client gets.",
            _one_of(*MESSAGE_LEVELS)),
    Setting("search_path", '"$user", public', "Schemas in which names are looked up.", str),
    Setting("enable_nestloop", True, _NO_EFFECT, _boolean),
    Setting("enable_mergejoin", True, _NO_EFFECT, _boolean),
    Setting("optimizer", True, _NO_EFFECT, _boolean),
    Setting("application_name", "", "The client's name for itself.", str),
    Setting("TimeZone", "UTC", "The zone in which timestamptz is read and shown.", _time_zone),
    Setting("DateStyle", "ISO, MDY", "How dates are written.", _date_style),
    Setting("IntervalStyle", "postgres", "How intervals are written.", _one_of("postgres")),
    Setting("client_encoding", "UTF8", "The client's character set.", _encoding),
    Setting("extra_float_digits", 1, "Floats always show their shortest exact form.",
            _integer(1, 3)),
    Setting("standard_conforming_strings", "on", "Backslashes in strings are ordinary.",
            _one_of("on")),
    Setting("transaction_isolation", "read committed", "Each statement sees one snapshot.",
            _one_of("read committed")),
    Setting("default_table_access_method", "arrow", "How tables are stored.", None),
    Setting("ray_address", "", "The Ray cluster that runs the segments, if one does.", None),
    Setting("server_version", "15.0", "The PostgreSQL version whose SQL is followed.", None),
    Setting("server_version_num", 150000, "The same version as a number.", None),
    Setting("server_encoding", "UTF8", "The database's character set.", None),
    Setting("integer_datetimes", True, "Times are whole microseconds.", None),
)}
# fmt: on


_PLUGGED_IN: list[tuple[str, str]] = []  # settings and values


def choices_of(name: str) -> tuple[str, ...]:
    """Of a setting that takes one of several words."""
    parse = SETTINGS[name].parse
    assert isinstance(parse, partial)
    return tuple(parse.args[0])


def add_choice(name: str, value: str) -> None:
    """Let a setting take a plug-in's name, in this process."""
    description = f"{SETTINGS[name].description} A plug-in adds {value}."
    parse = _one_of(*choices_of(name), value)
    SETTINGS[name] = replace(SETTINGS[name], description=description, parse=parse)
    _PLUGGED_IN.append((name, value))


def find_setting(name: str) -> Setting:
    if name.lower() not in SETTINGS:
        raise SqlError(SqlState.UNDEFINED_OBJECT, f'unrecognized configuration parameter "{name}"')
    return SETTINGS[name.lower()]


class Settings:
    """An immutable set of values, read as `settings["anser.debug"]` with lower-case names."""

    def __init__(self, changed: Mapping[str, Value] | None = None) -> None:
        self.changed = dict(changed or {})

    @cached_property
    def key(self) -> frozenset[tuple[str, Value]]:
        return frozenset(self.changed.items())

    def __getitem__(self, name: str) -> Any:
        value = self.changed.get(name)
        return SETTINGS[name].default if value is None else value

    @cached_property
    def plugins(self) -> str | None:
        """The values that are plug-ins' names, for people to read."""
        chosen = [f"{name}={value}" for name, value in _PLUGGED_IN if self[name] == value]
        return ", ".join(chosen) or None

    def set(self, name: str, text: str) -> "Settings":
        setting = find_setting(name)
        if setting.parse is None:
            message = f'parameter "{setting.name}" cannot be changed'
            raise SqlError(SqlState.CANT_CHANGE_RUNTIME_PARAM, message)
        try:
            value = setting.parse(text)
        except ValueError as error:
            raise SqlError(
                SqlState.INVALID_PARAMETER_VALUE,
                f'invalid value for parameter "{setting.name}": "{text}"',
                hint=str(error),
            ) from None
        if setting.name == "netem.link" and value and self["ray_address"]:
            raise SqlError(
                SqlState.FEATURE_NOT_SUPPORTED,
                "cannot emulate a link between the nodes of a Ray cluster",
                hint=f"Shape the real one on each node: tc qdisc add dev DEVICE root netem {value}",
            )
        knobs = PROFILES[str(value)] if setting.name == "anser.profile" else {}
        return Settings(self.changed | knobs | {setting.name.lower(): value})

    def show(self, name: str) -> str:
        value = self[find_setting(name).name.lower()]
        if isinstance(value, bool):
            return "on" if value else "off"
        return f"{value:.15g}" if isinstance(value, float) else str(value)
