"""What `SET anser.profile` and `SET anser.strategy` set."""

Value = bool | int | float | str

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
        "anser.min_reject_pct": 0.0,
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
        "anser.min_reject_pct": 0.0,
    },
}
PROFILES["aggressive"] = PROFILES["classic"] | {
    "anser.bits_per_key": 9.0,
    "anser.hash_count": 3,
    "anser.min_bytes": 128 * 2**10,
    "anser.max_bytes": 2 * 2**20,
    "anser.abandon": "core",
}


def _strategy(profile: str, knobs: dict[str, Value]) -> dict[str, Value]:
    """Every strategy sets the same settings, so that none inherits anything from the last."""
    defaults: dict[str, Value] = {
        "anser.runtime_filter": True,
        "anser.placement": "full",
        "anser.transfer": "both",
        "anser.transfer_heuristic": "join_order",
        "anser.delivery": "push",
        "anser.timeout_ms": 10_000,
        "rpt.enable": False,
    }
    return defaults | {"anser.profile": profile} | PROFILES[profile] | knobs


_ANSER4: dict[str, Value] = {
    "anser.placement": "v4",
    "anser.transfer": "off",
    "anser.size_from": "rows",
    "anser.min_bytes": 8 * 2**10,
    "anser.exchange": "auto",
    "anser.abandon": "anser",
    "anser.delivery": "pull",
    "anser.pause_probing": True,
    "anser.min_reject_pct": 5.0,
}
# The papers' filters are sized and sent as ours are, but always built and always probed.
_PUBLISHED: dict[str, Value] = {
    "anser.placement": "transfer_only",
    "anser.transfer_heuristic": "largest_root",
    "anser.filter_type": "bf_only",
    "anser.abandon": "never",
    "anser.filter_every_join": True,
    "anser.lazy_build": False,
    "anser.pause_probing": False,
}

STRATEGIES = {
    "adaptive": _strategy("adaptive", {}),
    "none": _strategy("adaptive", {"anser.runtime_filter": False}),
    "anser1": _strategy(
        "classic",
        {
            "anser.placement": "v1",
            "anser.transfer": "off",
            "anser.size_from": "hash_rows",
            "anser.timeout_ms": 1000,
        },
    ),
    "anser4": _strategy("classic", _ANSER4),
    "cloudberry_rpt": _strategy("classic", _ANSER4 | {"rpt.enable": True}),
    "bloom_join": _strategy(
        "adaptive", _PUBLISHED | {"anser.placement": "own_join", "anser.transfer": "off"}
    ),
    "transfer": _strategy("adaptive", _PUBLISHED | {"anser.transfer_heuristic": "small_to_large"}),
    "rpt": _strategy("adaptive", _PUBLISHED),
    "yannakakis": _strategy("adaptive", _PUBLISHED | {"anser.filter_type": "exact"}),
}
