"""The backslash commands."""

import re
from functools import partial
from pathlib import Path

from mppsim.cli.console import describe
from mppsim.cli.console.interpreter import ON, BackslashCommand, CommandError, Interpreter, is_on
from mppsim.cli.console.trace import show_trace
from mppsim.cluster.driver import quote_text

_RELATIONS = tuple(describe.KINDS)
_TABLES = ("r", "p")
_OFF = ("off", "false", "no", "0")


class Quit(Exception):
    """The user is leaving."""


def _switched(current: bool, arguments: list[str]) -> bool:
    if arguments and arguments[0].lower() not in ON + _OFF:
        raise CommandError(f'unrecognized value "{arguments[0]}": on or off expected')
    return is_on(arguments[0]) if arguments else not current


def _required(arguments: list[str], command: str) -> str:
    if not arguments:
        raise CommandError(f"\\{command}: missing required argument")
    return arguments[0]


def _timing(shell: Interpreter, arguments: list[str]) -> None:
    shell.timing = _switched(shell.timing, arguments)
    print(f"Timing is {'on' if shell.timing else 'off'}.")


def _expanded(shell: Interpreter, arguments: list[str]) -> None:
    shell.expanded = _switched(shell.expanded, arguments)
    print(f"Expanded display is {'on' if shell.expanded else 'off'}.")


def _include(shell: Interpreter, arguments: list[str]) -> None:
    shell.run_file(Path(_required(arguments, "i")))


def _set(shell: Interpreter, arguments: list[str]) -> None:
    if not arguments:
        for name, value in sorted(shell.variables.items()):
            print(f"{name} = '{value}'")
    elif re.fullmatch(r"\w+", arguments[0]):
        shell.variables[arguments[0]] = "".join(arguments[1:])
    else:
        raise CommandError(f'invalid variable name: "{arguments[0]}"')


def _unset(shell: Interpreter, arguments: list[str]) -> None:
    shell.variables.pop(_required(arguments, "unset"), None)


def _echo(shell: Interpreter, arguments: list[str]) -> None:
    print(*arguments)


def _go(shell: Interpreter, arguments: list[str]) -> None:
    if arguments:
        raise CommandError("\\g with a file or options is not supported")
    shell.run_statement(shell.scanner.take_statement() or shell.last_statement)


def _reset(shell: Interpreter, arguments: list[str]) -> None:
    shell.scanner.take_statement()
    print("Query buffer reset (cleared).")


def _list(
    kinds: tuple[str, ...], shell: Interpreter, arguments: list[str], with_sizes: bool = False
) -> None:
    relations = describe.find_relations(shell.server, kinds, arguments[0] if arguments else None)
    if relations:
        shell.show(describe.relation_list(shell.server, relations, with_sizes))
    else:
        print(
            f'Did not find any relation named "{arguments[0]}".'
            if arguments
            else "Did not find any relations."
        )


def _describe(shell: Interpreter, arguments: list[str], with_sizes: bool = False) -> None:
    if not arguments:
        _list(_RELATIONS, shell, arguments, with_sizes)
        return
    relations = describe.find_relations(shell.server, _RELATIONS, arguments[0])
    if not relations:
        raise CommandError(f'Did not find any relation named "{arguments[0]}".')
    for relation in relations:
        shell.show(describe.relation_columns(shell.server, relation))


def _schemas(shell: Interpreter, arguments: list[str]) -> None:
    if arguments:
        raise CommandError("\\dn with a pattern is not supported")
    shell.show(describe.schema_list(shell.server))


def _restrict(shell: Interpreter, arguments: list[str]) -> None:
    shell.restriction = _required(arguments, "restrict")


def _unrestrict(shell: Interpreter, arguments: list[str]) -> None:
    if _required(arguments, "unrestrict") != shell.restriction:
        raise CommandError("\\unrestrict: wrong key")
    shell.restriction = None


def _connect(shell: Interpreter, arguments: list[str]) -> None:
    shell.server.fetch("RESET ALL")
    print("The cluster has one database, which every name stands for. Settings are reset.")


def _encoding(shell: Interpreter, arguments: list[str]) -> None:
    shell.server.fetch(f"SET client_encoding = {quote_text(_required(arguments, 'encoding'))}")


def _help(shell: Interpreter, arguments: list[str]) -> None:
    for name, command in COMMANDS.items():
        print(f"  \\{f'{name} {command.arguments}':<22}{command.description}")


def _quit(shell: Interpreter, arguments: list[str]) -> None:
    raise Quit


COMMANDS = {
    "d": BackslashCommand(_describe, "[PATTERN]", "describe tables and views, or list them"),
    "d+": BackslashCommand(
        partial(_describe, with_sizes=True), "[PATTERN]", "the same, with sizes in the list"
    ),
    "dt": BackslashCommand(partial(_list, _TABLES), "[PATTERN]", "list tables"),
    "dt+": BackslashCommand(
        partial(_list, _TABLES, with_sizes=True), "[PATTERN]", "list tables with their sizes"
    ),
    "dv": BackslashCommand(partial(_list, ("v",)), "[PATTERN]", "list views"),
    "ds": BackslashCommand(partial(_list, ("S",)), "[PATTERN]", "list sequences"),
    "dn": BackslashCommand(_schemas, "", "list schemas"),
    "timing": BackslashCommand(_timing, "[on|off]", "show how long each statement takes"),
    "trace": BackslashCommand(show_trace, "", "draw the last statement's filter exchanges"),
    "x": BackslashCommand(_expanded, "[on|off]", "show one column a line"),
    "i": BackslashCommand(_include, "FILE", "run the commands in a file"),
    "set": BackslashCommand(_set, "[NAME [VALUE]]", "set the variable :NAME, or list all"),
    "unset": BackslashCommand(_unset, "NAME", "remove a variable"),
    "echo": BackslashCommand(_echo, "[TEXT]", "print text"),
    "g": BackslashCommand(_go, "", "run the statement being typed, or the last one again"),
    "r": BackslashCommand(_reset, "", "discard the statement being typed"),
    "restrict": BackslashCommand(_restrict, "KEY", "refuse backslash commands, as dumps ask"),
    "unrestrict": BackslashCommand(_unrestrict, "KEY", "allow them again"),
    "connect": BackslashCommand(_connect, "[NAME]", "reset the settings: there is one database"),
    "encoding": BackslashCommand(_encoding, "NAME", "set client_encoding"),
    "?": BackslashCommand(_help, "", "show this list"),
    "q": BackslashCommand(_quit, "", "quit"),
}
