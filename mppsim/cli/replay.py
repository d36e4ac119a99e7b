import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir, Plugins, assignments
from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import DataDirectory

if TYPE_CHECKING:
    from mppsim.trace.read import Trace


def replay(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            help="CSV server logs, exports of gp_log_system, the output of gplogfilter or psql,"
            " or directories of them; .gz too. By default, the data directory's logs.",
        ),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of exchanges.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Write a page.")] = None,
    perfetto: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write a trace for Perfetto.")
    ] = None,
    session: Annotated[
        int | None, typer.Option(metavar="N", help="Only this client (conN).")
    ] = None,
    command: Annotated[
        int | None, typer.Option(metavar="N", help="Only this statement (cmdN).")
    ] = None,
    cond: Annotated[int | None, typer.Option(metavar="N", help="Only this filter.")] = None,
    sql: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only statements that contain this.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the worst N.")] = None,
    segments: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Predict for N segments.")
    ] = None,
    hosts: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Predict for segments on N hosts.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=4096, help="Predict for N shared cores.")
    ] = None,
    plugins: Plugins = None,
    link: Annotated[
        str | None, typer.Option(metavar="SPEC", help='Predict for a link, such as "rate 1gbit".')
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Predict for another anser setting."),
    ] = None,
    keys: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**40, help="Predict for N build keys.")
    ] = None,
    recorded_link: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The link that a Cloudberry log ran on.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Re-enact the worst exchange on real processes.")
    ] = False,
) -> None:
    """Explain an anser.debug trace, and predict it under other conditions."""
    from mppsim.cluster.progress import activity
    from mppsim.trace.replay import Forecasts, Replay

    changes = assignments(settings or []) | ({} if link is None else {"netem.link": link})
    trace = _read(
        files or DataDirectory(data_dir).log_files(), sys.stderr if as_json else sys.stdout
    )
    chosen = trace.select(session, command, cond, sql)
    if not len(chosen):
        raise SqlError(
            SqlState.UNDEFINED_OBJECT,
            f"none of the trace's {len(trace):,} exchange(s) matches",
            hint="Leave out --session, --command, --cond and --sql to list them.",
        )
    forecasts: Forecasts | None = None
    if changes or segments or keys or hosts or cores or recorded_link or live:
        from mppsim.plugins.loading import PluginFile, install
        from mppsim.trace.forecast import forecaster
        from mppsim.trace.scenario import Changes

        install(map(PluginFile.read, plugins or []))
        wanted = Changes(changes, segments, keys, hosts, cores)
        forecasts = forecaster(trace, wanted, recorded_link, live, plugins or [])
    with activity("Re-enacting" if live else "Predicting"):
        result = Replay(trace, chosen, top, forecasts)
    if html:
        html.write_text(result.html(), "utf-8")
    if perfetto:
        perfetto.write_text(result.perfetto(), "utf-8")
    for line in result.json() if as_json else result.text():
        print(line)


def _read(files: list[Path], notes_to: TextIO) -> "Trace":
    from mppsim.cluster.progress import activity
    from mppsim.trace.read import HOW_TO_CAPTURE, read_trace
    from mppsim.trace.words import one_line

    with activity("Reading", "bytes") as advance:
        trace = read_trace(files, advance)
    notes = [one_line(note) for note in trace.notes]
    if not len(trace):
        raise SqlError(
            SqlState.UNDEFINED_OBJECT,
            "found no anser.debug trace",
            detail=" ".join(notes),
            hint=HOW_TO_CAPTURE,
        )
    for note in notes:
        print(f"NOTICE:  {note}", file=notes_to)
    return trace
