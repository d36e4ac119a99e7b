"""An engine as data: how it runs a plan, and each price with its source and uncertainty."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import asdict

from mppsim.errors import invalid_parameter
from mppsim.kernels.machine import CACHE_BYTES
from mppsim.settings import ENGINES

# A factor: the truth is at most so many times higher or lower, nine times in ten.
Within = Annotated[float, msgspec.Meta(ge=1, le=1000)]
_MOST_BYTES = 2**20
_BUILT_IN = {name: Path(__file__).with_name(f"{name}.toml") for name in ENGINES}


class Figure(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    ns: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    within: Within
    source: str  # a key of `Engine.sources`


class Engine(msgspec.Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    """One TOML file. What it leaves out comes from the built-in engine that it `extends`."""

    name: str
    executor: Literal["rows", "vectors"]
    has_segments: bool
    runs_slices_at_once: bool  # each as a process of its own; otherwise one process takes turns
    model_within: Within  # how far off a prediction may be even with the right prices
    sources: dict[str, str]
    prices: dict[str, Figure]
    cache_bytes: Annotated[int, msgspec.Meta(ge=1)] = CACHE_BYTES  # by default, this machine's
    cores: Annotated[float, msgspec.Meta(ge=0)] = 0  # of a host, unless target.cores says
    extends: str | None = None


def engine_of(name: str) -> Engine:
    """A built-in engine, or the one in the file of that name."""
    if name in _BUILT_IN:
        return _read(_BUILT_IN[name], None)
    try:
        status = Path(name).stat()
        if status.st_size > _MOST_BYTES:
            raise ValueError("it is larger than 1 MB")
        return _read(Path(name), (status.st_mtime_ns, status.st_size))
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        message = f'could not read the engine in "{name}": {why}'
        raise invalid_parameter(message) from None


@lru_cache(32)
def _read(path: Path, version: tuple[int, int] | None) -> Engine:
    """`version` tells a user's file from an earlier one of its name. A built-in one has none."""
    own = msgspec.toml.decode(path.read_text("utf-8-sig"))
    if version is None and "extends" not in own:
        return msgspec.convert(own, Engine)
    if own.get("extends") not in ENGINES:
        raise ValueError(f"`extends` must be one of {', '.join(ENGINES)}")
    base = engine_of(own["extends"])
    engine = msgspec.convert(asdict(base) | {"name": path.stem} | own, Engine)
    if version is not None and (strange := engine.prices.keys() - base.prices.keys()):
        raise ValueError(f"{base.name} has no price `{min(strange)}`")
    return msgspec.structs.replace(
        engine, sources=base.sources | engine.sources, prices=base.prices | engine.prices
    )
