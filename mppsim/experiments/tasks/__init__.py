"""The four tasks, in the order that the source suggests.

Each module has a `TASK`, a `study` that is its Level 1, and the `figures` for its text, NAME.md.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mppsim.bench.harness.trials import Assignments
from mppsim.errors import invalid_parameter
from mppsim.experiments.task import Task
from mppsim.experiments.tasks import abandon, fold, framing, sizing
from mppsim.plugins.loading import PluginFile, run_file

MODULES = {module.TASK.name: module for module in (sizing, abandon, framing, fold)}
TASKS: dict[str, Task] = {name: module.TASK for name, module in MODULES.items()}


def choose_tasks(
    names: Sequence[str], plugin_files: Sequence[Path], compared: Mapping[str, Assignments]
) -> list[Task]:
    """Each gets the `compared` settings as candidates, and the plug-ins that it is about."""
    for text in compared:
        if not re.fullmatch(r"[\w.=, -]+", text):  # it goes into reports and plots as it is
            message = f'--compare "{text}" may hold only letters, digits, spaces and . _ - = ,'
            raise invalid_parameter(message)
    plugins = [plugin for path in plugin_files for plugin in run_file(PluginFile.read(path))]
    tasks = []
    for task in (TASKS[name] for name in dict.fromkeys(names)):
        own = {
            f"plug-in {p.name}": {p.setting: p.name} for p in plugins if p.setting == task.setting
        }
        tasks.append(replace(task, added={**own, **compared}))
    if plugins and not any(task.added for task in tasks):
        raise invalid_parameter(
            "no plug-in fits these experiments",
            hint="A kind enters sizing, a rule abandon, a framing framing and a topology fold. "
            "Use --compare NAME=VALUE to enter one anywhere else.",
        )
    return tasks
