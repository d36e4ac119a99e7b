import json
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import running_state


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
