"""The six tasks.

Each module has a `TASK`, the `figures` for its text, NAME.md, and perhaps a `study` for Level 1.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mppsim.bench.harness.trials import Assignments
from mppsim.errors import invalid_parameter
from mppsim.experiments.task import Task
from mppsim.experiments.tasks import abandon, fold, framing, sizing, topology, transfer
from mppsim.plugins.loading import PluginFile, install

MODULES = {
    module.TASK.name: module for module in (sizing, abandon, framing, fold, topology, transfer)
}
TASKS: dict[str, Task] = {name: module.TASK for name, module in MODULES.items()}


def choose_tasks(
    names: Sequence[str], plugin_files: Sequence[Path], compared: Mapping[str, Assignments]
) -> list[Task]:
    """Each gets the `compared` settings as candidates, and the plug-ins that it is about."""
    for text in compared:
        if not re.fullmatch(r"[\w.=, -]+", text):  # it goes into reports and plots as it is
            message = f'--compare "{text}" may hold only letters, digits, spaces and . _ - = ,'
            raise invalid_parameter(message)
    plugins = install(map(PluginFile.read, plugin_files))  # Level 3 is priced in this process
    chosen = [TASKS[name] for name in dict.fromkeys(names)]
    topics = {task.setting for task in chosen}
    tasks = []
    for task in chosen:
        # A plug-in that none of the experiments is about enters them all.
        entering = [p for p in plugins if p.setting == task.setting or p.setting not in topics]
        own = {f"plug-in {p.name}": {p.setting: p.name} for p in entering}
        added = {
            name: {**task.under_added, **each} for name, each in (own | dict(compared)).items()
        }
        tasks.append(replace(task, added=added))
    return tasks
