"""Running plug-in files, and adding what they define to this process's tables and settings."""

import inspect
import itertools
import re
import sys
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from mppsim.errors import SqlError, SqlState
from mppsim.exchange.framing import FRAMINGS
from mppsim.exchange.topologies import TOPOLOGIES
from mppsim.filters.give_up import GIVE_UP_RULES
from mppsim.filters.kinds import KINDS
from mppsim.plugins.adapters import (
    MODULE_PREFIX,
    blaming,
    engine_topology,
    filter_class,
    rule_class,
    wire_framing,
)
from mppsim.plugins.api import BitsetKind, Framing, Plugin, Rule, StaticKind, Topology
from mppsim.settings import add_choice, choices_of

_BASES = (BitsetKind, StaticKind, Framing, Rule, Topology)
_NAME = re.compile(r"[a-z][a-z0-9_]{0,23}")  # a shape on the wire has 24 bytes for its kind
_module_numbers = itertools.count()


@dataclass(frozen=True)
class PluginFile:
    """Segments are sent the text, since they may not share our disk."""

    path: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "PluginFile":
        with blaming(f'reading plug-in "{path}"'), tokenize.open(path) as file:
            return cls(str(path), file.read())


def install(files: Iterable[PluginFile]) -> list[type[Plugin]]:
    """Once in each process, before it serves."""
    return [_register(plugin, file) for file in files for plugin in run_file(file)]


def run_file(file: PluginFile) -> list[type[Plugin]]:
    module = ModuleType(f"{MODULE_PREFIX}{next(_module_numbers)}")
    sys.modules[module.__name__] = module  # dataclasses and numba look for it there
    with blaming(f'plug-in "{file.path}"'):
        exec(compile(file.text, file.path, "exec"), vars(module))
    classes = [
        value
        for value in dict.fromkeys(filter(inspect.isclass, vars(module).values()))
        if issubclass(value, _BASES) and value not in _BASES
    ]
    # A class without a name of its own may hold what several others share.
    plugins = [each for each in classes if "name" in vars(each) or not each.__subclasses__()]
    if not plugins:
        bases = ", ".join(base.__name__ for base in _BASES)
        raise _malformed(file, f"it has no subclass of any of {bases}")
    for plugin in plugins:
        _validate(plugin, file)
    return list(plugins)


def _validate(plugin: type[Plugin], file: PluginFile) -> None:
    title, name = plugin.__name__, vars(plugin).get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise _malformed(file, f"{title} needs a name of up to 24 small letters, digits and _")
    base = next(base for base in _BASES if issubclass(plugin, base))
    for method, declared in inspect.getmembers(base, inspect.isfunction):
        expected = list(inspect.signature(declared).parameters)
        own = getattr(plugin, method)
        if getattr(own, "__isabstractmethod__", False) or not _takes(own, expected):
            raise _malformed(file, f"{title} needs a method {method}({', '.join(expected)})")
    with blaming(f'plug-in "{file.path}": {title}()'):
        plugin()


def _takes(method: object, arguments: list[str]) -> bool:
    if not inspect.isfunction(method):
        return False
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        return False
    return True


def _register(plugin: type[Plugin], file: PluginFile) -> type[Plugin]:
    name = plugin.name
    if name in choices_of(plugin.setting) or (
        plugin.setting == BitsetKind.setting and name in KINDS
    ):
        raise _malformed(file, f'the name "{name}" is taken')
    if issubclass(plugin, BitsetKind | StaticKind):
        KINDS[name] = filter_class(plugin)
    elif issubclass(plugin, Framing):
        FRAMINGS[name] = wire_framing(plugin)
    elif issubclass(plugin, Rule):
        GIVE_UP_RULES[name] = rule_class(plugin)
    elif issubclass(plugin, Topology):
        TOPOLOGIES[name] = engine_topology(plugin)
    add_choice(plugin.setting, name)
    return plugin


def _malformed(file: PluginFile, complaint: str) -> SqlError:
    return SqlError(SqlState.EXTERNAL_ROUTINE_EXCEPTION, f'plug-in "{file.path}": {complaint}')
