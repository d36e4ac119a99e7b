from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir, Link, Plugins
from mppsim.cluster.launch import running_state, start_coordinator


def start(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    segments: Annotated[
        int | None, typer.Option(help="Segment processes; 3 for a new directory.")
    ] = None,
    hosts: Annotated[
        int | None,
        typer.Option(help="Emulated hosts for the segments; by default one each."),
    ] = None,
    plugins: Plugins = None,
    link: Link = None,
    port: Annotated[int | None, typer.Option(help="Port for clients; 0 picks a free one.")] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the segments on the Ray cluster at HOST:PORT."),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="The cluster's budget, such as 4GB; by default 85% of the machine or container.",
        ),
    ] = None,
) -> None:
    """Start a cluster in the background, creating its directory if needed."""
    start_coordinator(
        data_dir,
        tied=False,
        segments=segments,
        hosts=hosts,
        link=link,
        port=port,
        ray=ray,
        memory=memory,
        plugins=plugins or (),
    )
    state = running_state(data_dir)
    count = len(state.segments)
    print(
        f'Started {count} segment{"s" * (count != 1)} in "{data_dir}", '
        f"listening on port {state.coordinator.port}."
    )
