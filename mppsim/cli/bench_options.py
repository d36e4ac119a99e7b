"""The options that benchmarks, sweeps and experiments share, and what is made of them."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mppsim.bench.report.figures import MB
from mppsim.bench.workloads.sweep_grid import Grid, make_grid
from mppsim.cli.options import DATA_DIR_VARIABLE, DEFAULT_DATA_DIR, Link, Plugins, assignments
from mppsim.errors import invalid_parameter

if TYPE_CHECKING:
    from mppsim.bench.harness.testbed import Setup


class PeerName(StrEnum):
    DUCKDB = "duckdb"
    DATAFUSION = "datafusion"
    POLARS = "polars"


def output_option(metavar: str, help: str) -> typer.models.OptionInfo:
    def check(path: Path | None) -> Path | None:
        if path and not os.access(path if path.exists() else f"{path.parent}/", os.W_OK):
            raise invalid_parameter(f'cannot write "{path}"')
        return path

    return typer.Option(metavar=metavar, dir_okay=False, callback=check, help=help)


def directory_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="DIR", exists=True, file_okay=False, help=help)


Only = Annotated[str, typer.Option(metavar="Q,...", help="Run just these queries.")]
_LARGEST_FILTER = 64 * MB
_SERVERS = "Use this mppsim, Cloudberry, Greenplum or PostgreSQL. Twice: baseline, then patched."


@dataclass
class Options:
    """Each command chooses some of these with `takes`."""

    data_dir: Annotated[
        Path | None, typer.Option("-D", "--data-dir", metavar="DIR", help="Use this cluster.")
    ] = None
    segments: Annotated[int | None, typer.Option(help="By default one for each core.")] = None
    link: Link = None
    dsn: Annotated[str | None, typer.Option(metavar="URL", help="Use this running mppsim.")] = None
    dsns: Annotated[list[str] | None, typer.Option("--dsn", metavar="URL", help=_SERVERS)] = None
    runs: Annotated[int, typer.Option(min=1, help="Timed runs, after a first that is not.")] = 5
    reuse_plans: Annotated[
        bool, typer.Option("--reuse-plans", help="Let timed runs use the session's cached plan.")
    ] = False
    plugins: Plugins = None
    sets: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For every run.")
    ] = None
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE,...", help="Also run with these. May be repeated."),
    ] = None
    peers: Annotated[bool, typer.Option("--peers", help="Time the other engines too.")] = False
    peer: Annotated[list[PeerName] | None, typer.Option(help="Time just this one too.")] = None
    csv: Annotated[Path | None, output_option("OUT", "Write every figure to a file.")] = None
    report: Annotated[Path | None, output_option("OUT.md", "Write a report to a file.")] = None

    @property
    def compared(self) -> dict[str, dict[str, str]]:
        return {text: settings_of(text.split(",")) for text in self.compare or ()}

    def setup(self, usual_peers: Sequence[PeerName] = (), filters: bool = False) -> "Setup":
        from mppsim.bench.harness.testbed import AS_IT_IS, FILTER_VARIANTS, Setup

        dsn, patched, *_ = *self._servers(), None, None
        link = {} if self.link is None else {"netem.link": self.link}
        return Setup(
            self.segments,
            self.data_dir,
            dsn,
            settings_of(self.sets or ()) | link,
            (FILTER_VARIANTS if filters else {AS_IT_IS: {}}) | self.compared,
            tuple(dict.fromkeys(self.peer or (usual_peers if self.peers else ()))),
            self.runs,
            self.reuse_plans,
            tuple(self.plugins or ()),
            patched,
            explains=bool(self.dsns or self.report),
        )

    def use_default_cluster(self) -> None:
        """If there is one, and the user has chosen no other."""
        usual = Path(os.environ.get(DATA_DIR_VARIABLE) or DEFAULT_DATA_DIR)
        if (self.data_dir, self.dsn, self.segments) == (None, None, None) and usual.is_dir():
            self.data_dir = usual

    def _servers(self) -> list[str]:
        dsns = self.dsns or ([] if self.dsn is None else [self.dsn])
        if len(dsns) > 2:
            raise invalid_parameter(
                "--dsn can be given at most twice: a baseline and a patched server"
            )
        if not all(map(str.strip, dsns)):
            raise invalid_parameter("--dsn is empty")
        others = {"--segments": self.segments, "-D": self.data_dir, "--plugin": self.plugins}
        for option, value in others.items():
            if dsns and value:
                raise invalid_parameter(f"--dsn cannot be used with {option}")
        return dsns


def takes(fields: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these fields of `Options` as options. They arrive as its first argument."""
    shared = [inspect.signature(Options).parameters[name] for name in fields.split()]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(Options(**{one.name: arguments.pop(one.name) for one in shared}), **arguments)

        _, *own = inspect.signature(command).parameters.values()
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return run

    return decorate


def settings_of(texts: Iterable[str]) -> dict[str, str]:
    given = {name.lower(): value for name, value in assignments(texts).items()}
    return {name: _for_server(name, value) for name, value in given.items()}


def grid_of(vary: Iterable[str], baseline: Iterable[str] = ()) -> Grid:
    varied = [
        (name, _for_server(name.lower(), value.strip()))
        for text in vary
        for name, values in assignments([text]).items()
        for value in values.split(",")
    ]
    return make_grid(varied, settings_of(baseline))


def _for_server(name: str, value: str) -> str:
    """The server has another working directory, so it needs an engine's whole path."""
    from mppsim.settings import ENGINES

    is_file = name == "target.engine" and value.lower() not in ENGINES and os.path.isfile(value)
    return os.path.abspath(value) if is_file else value


def parse_count(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d{0,9})([KM]?)", text.strip().upper())
    if not match:
        raise invalid_parameter(f'"{text}" is not a count such as 5000, 10K or 20M')
    return int(match[1]) * {"": 1, "K": 10**3, "M": 10**6}[match[2]]


def parse_size(text: str) -> int:
    from mppsim.settings import parse_bytes

    with suppress(ValueError):
        if (count := parse_bytes(text)) <= _LARGEST_FILTER:
            return count
    raise invalid_parameter(f'"{text}" is not a size such as 64kB, of at most 64MB')


def parse_percent(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d{1,3})?)%?", text.strip())
    if not (match and 0 < float(match[1]) <= 100):
        raise invalid_parameter(f'"{text}" is not a match rate from 0.001 to 100')
    return float(match[1])
