from pathlib import Path
from typing import Annotated

import typer

from mppsim.errors import SqlError


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE.py", exists=True, dir_okay=False)],
    seed: Annotated[int, typer.Option(min=0, help="Chooses the keys and bits.")] = 0,
) -> None:
    """Test a plug-in for false negatives, merging and round trips. It needs no cluster."""
    from mppsim.plugins.checking import check_plugin
    from mppsim.plugins.loading import PluginFile, install, run_file

    source, has_failed = PluginFile.read(file), False
    for plugin, twin in zip(install([source]), run_file(source), strict=True):
        try:
            outcome = f"ok; {check_plugin(plugin, twin, seed)}"
        except SqlError as error:
            outcome = " ".join(filter(None, ["FAILED on", f"{error.message}.", error.detail]))
            has_failed = True
        print(f"{plugin.setting} = {plugin.name}: {outcome}", flush=True)
    raise typer.Exit(int(has_failed))
