"""How to try a strategy on the server that a plan came from."""

from mppsim.settings import Settings

_NEEDS = "-- postgresql.conf: shared_preload_libraries = '{}', anser.enable = on"
_ANSER = [_NEEDS.format("anser"), "SET anser.runtime_filter = on;"]
_CLOUDBERRY = {
    "none": ["SET anser.runtime_filter = off;"],
    "anser1": ["-- with the first build of Anser", *_ANSER],
    "anser4": ["-- with a build of Anser that has anser.runtime_filter_inplace", *_ANSER],
    "cloudberry_rpt": [
        _NEEDS.format("anser,robust_predicate_transfer"),
        "SET anser.runtime_filter = off;",
        "SET rpt.enable = on;",
    ],
}
_OUR_KNOBS = ("anser.", "rpt.")
_CLOUDBERRY_KNOBS = ("anser.timeout_ms", "anser.max_info_size", "rpt.")


def server_settings(settings: Settings, engine: str) -> list[str]:
    """Lines of SQL. There are none if the engine does not have the strategy."""
    strategy = settings.anser_strategy
    knobs: tuple[str, ...]
    if engine == "mppsim":
        lines, knobs = [f"SET anser.strategy = {strategy};"], _OUR_KNOBS
    elif engine == "cloudberry" and strategy in _CLOUDBERRY:
        lines, knobs = _CLOUDBERRY[strategy], _CLOUDBERRY_KNOBS
    else:
        return []
    usual = Settings().set("anser.strategy", strategy)
    for name, value in settings.changed.items():
        if name.startswith(_OUR_KNOBS) and value != usual.value(name):
            assignment = f"{name} = '{settings.show(name)}'"
            lacked = f"-- The prediction assumes {assignment}, which your server cannot set."
            lines = [*lines, f"SET {assignment};" if name.startswith(knobs) else lacked]
    return lines
