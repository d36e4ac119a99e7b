"""Writing an engine as the TOML that `prices.engines` reads."""

import json

from mppsim.prices.engines import Engine


def engine_text(engine: Engine, base: Engine) -> str:
    """What it shares with `base`, a built-in engine, is left out."""
    prices = {name: each for name, each in engine.prices.items() if each != base.prices[name]}
    used = {figure.source for figure in prices.values()}
    lines = [
        "# Written by `mppsim calibrate`. Prices are in nanoseconds of one process, and each is",
        "# `within` that factor of the truth, nine times in ten.",
        f"extends = {_quoted(base.name)}",
        f"model_within = {engine.model_within}",
        f"cores = {engine.cores:g}  # of a host; 0 is enough for all its processes",
        "\n[sources]",
        *(f"{name} = {_quoted(engine.sources[name])}" for name in sorted(used)),
        "\n[prices]",
        *(
            f'{name} = {{ ns = {it.ns:.12g}, within = {it.within}, source = "{it.source}" }}'
            for name, it in prices.items()
        ),
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, if it is printable."""
    return json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)
