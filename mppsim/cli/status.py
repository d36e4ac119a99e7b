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
        for process in (state.coordinator, *state.segments)
    ]
    if as_json:
        report = {"coordinator": processes[0], "segments": processes[1:], "link": state.link}
        print(json.dumps(report, indent=2))
        return
    print(f'Running in "{data_dir}"; link: {state.link or "not throttled"}')
    for process in processes:
        name = "coordinator" if process is processes[0] else f"segment {process['content']}"
        print("  {name:<12} host {host:<3} port {port:<6} pid {pid}".format(name=name, **process))
