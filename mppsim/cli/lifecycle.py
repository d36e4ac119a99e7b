"""`mppsim start`, `stop`, `status` and `dsn`: the cluster of a data directory."""

import json
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir, Link, Plugins
from mppsim.cluster.launch import cluster_dsn, running_state, start_coordinator, stop_cluster


def start(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    segments: Annotated[
        int | None, typer.Option(help="Segment processes; 3 for a new directory.")
    ] = None,
    hosts: Annotated[
        int | None, typer.Option(help="Emulated hosts for the segments; by default one each.")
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


def stop(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Stop a running cluster. Its data stays."""
    stop_cluster(data_dir)
    print(f'Stopped the cluster in "{data_dir}".')


def status(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the processes of a running cluster."""
    state = running_state(data_dir)
    processes = [
        {"content": process.content, "host": process.host, "port": process.port, "pid": process.pid}
        | ({"node": process.node, "address": process.address} if process.node else {})
        for process in (state.coordinator, *state.segments)
    ]
    if as_json:
        report = {"coordinator": processes[0], "segments": processes[1:], "link": state.link}
        print(json.dumps(report | ({"ray": state.ray} if state.ray else {}), indent=2))
        return
    network = f"Ray: {state.ray}" if state.ray else f"link: {state.link or 'not throttled'}"
    print(f'Running in "{data_dir}"; {network}')
    for process in (state.coordinator, *state.segments):
        name = "coordinator" if process is state.coordinator else f"segment {process.content}"
        place = f"node {process.node} ({process.address})" if process.node else ""
        place = place or f"host {process.host:<3}"
        life = f"pid {process.pid}" if process.pid else "down"
        print(f"  {name:<12} {place} port {process.port:<6} {life}")


def dsn(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Print the cluster's URL, password included, for psql "$(mppsim dsn)"."""
    print(cluster_dsn(data_dir))
