"""The options that benchmarks and sweeps share, and what is made of them."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mppsim.cli.options import assignments
from mppsim.errors import SqlError, SqlState

if TYPE_CHECKING:
    from mppsim.bench.testbed import Setup


class PeerName(StrEnum):
    DUCKDB = "duckdb"
    DATAFUSION = "datafusion"
    POLARS = "polars"


def _output_option(metavar: str, help: str) -> typer.models.OptionInfo:
    def check(path: Path | None) -> Path | None:
        if path and not os.access(path if path.exists() else f"{path.parent}/", os.W_OK):
            raise bad_option(f'cannot write "{path}"')
        return path

    return typer.Option(metavar=metavar, dir_okay=False, callback=check, help=help)


Segments = Annotated[int | None, typer.Option(help="Segments; by default one for each core.")]
Dsn = Annotated[str | None, typer.Option(metavar="URL", help="Use this running cluster.")]
Dsns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL",
        help="Use this mppsim, Cloudberry, Greenplum or PostgreSQL. Twice: baseline, then patched.",
    ),
]
Runs = Annotated[int, typer.Option(min=1, help="Timed runs, after a first that does not count.")]
ReusePlans = Annotated[
    bool, typer.Option("--reuse-plans", help="Let timed runs use the session's cached plan.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting for every run.")
]
Compare = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE,...", help="Also run with these settings. May be repeated."),
]
Peers = Annotated[bool, typer.Option("--peers", help="Time the other engines too.")]
OnePeer = Annotated[list[PeerName] | None, typer.Option(help="Time just this other engine too.")]
Csv = Annotated[Path | None, _output_option("OUT", "Write every figure to a file.")]
Markdown = Annotated[Path | None, _output_option("OUT.md", "Write a report to a file.")]
Only = Annotated[str, typer.Option(metavar="Q,...", help="Run just these queries.")]
DataDir = Annotated[
    Path | None,
    typer.Option("-D", "--data-dir", metavar="DIR", help="Use this cluster. A suite stays loaded."),
]


def make_setup(
    segments: int | None,
    link: str | None,
    dsns: list[str] | None,
    runs: int,
    reuse_plans: bool,
    sets: list[str] | None,
    plugins: list[Path] | None,
    data_dir: Path | None = None,
) -> "Setup":
    from mppsim.bench.testbed import Setup

    dsn, patched = _servers(
        dsns or [], {"--segments": segments, "-D": data_dir, "--plugin": plugins}
    )
    settings = assignments(sets or ()) | ({} if link is None else {"netem.link": link})
    return Setup(
        segments,
        data_dir,
        dsn,
        settings,
        runs=runs,
        reuse_plans=reuse_plans,
        plugins=tuple(plugins or ()),
        patched_dsn=patched,
    )


def with_rivals(
    setup: "Setup", compare: list[str] | None, peers: Sequence[PeerName], filters: bool = False
) -> "Setup":
    from mppsim.bench.testbed import FILTER_VARIANTS

    variants = dict(FILTER_VARIANTS if filters else setup.variants)
    variants |= {text: assignments(text.split(",")) for text in compare or ()}
    return replace(setup, variants=variants, peers=tuple(dict.fromkeys(peers)))


def _servers(dsns: list[str], cluster_options: dict[str, object]) -> tuple[str | None, str | None]:
    if len(dsns) > 2:
        raise bad_option("--dsn can be given at most twice: a baseline and a patched server")
    if not all(map(str.strip, dsns)):
        raise bad_option("--dsn is empty")
    for option, value in cluster_options.items():
        if dsns and value:
            raise bad_option(f"--dsn cannot be used with {option}")
    first, second, *_ = *dsns, None, None
    return first, second


def bad_option(message: str) -> SqlError:
    return SqlError(SqlState.INVALID_PARAMETER_VALUE, message)


def parse_count(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d{0,9})([KM]?)", text.strip().upper())
    if not match:
        raise bad_option(f'"{text}" is not a count such as 5000, 10K or 20M')
    return int(match[1]) * {"": 1, "K": 10**3, "M": 10**6}[match[2]]


def parse_percent(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d{1,3})?)%?", text.strip())
    if not (match and 0 < float(match[1]) <= 100):
        raise bad_option(f'"{text}" is not a match rate from 0.001 to 100')
    return float(match[1])
