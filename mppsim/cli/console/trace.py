"""\\trace: the exchanges of the session's latest traced statement, from the cluster's logs."""

from mppsim.cli.console.interpreter import Interpreter
from mppsim.storage.directory import DataDirectory

_NOTHING = """\
The last statement left no trace. Run SET anser.debug = on, and then the statement again.
A filter that stays on its segment is no exchange: see anser_last_query, or anser.exchange."""


def show_trace(shell: Interpreter, arguments: list[str]) -> None:
    from mppsim.trace.read import read_trace
    from mppsim.trace.terminal import explain

    trace = read_trace(DataDirectory(shell.data_dir).log_files())
    session = shell.server.session
    numbers = trace.select(session)
    latest = trace.exchange(numbers[-1]) if len(numbers) else None
    # An earlier run of the cluster may have given this session's number to another.
    if latest is None or (latest.began or 0) < shell.server.connected * 1e6:
        print(_NOTHING)
        return
    if (latest.sql or "").rstrip(";") not in shell.last_statement:
        print(f"{_NOTHING}\nThis is the latest statement that did:\n")
    for number in trace.select(session, latest.command):
        exchange = trace.exchange(number)
        if (exchange.began or 0) >= shell.server.connected * 1e6:
            print(*explain(exchange), "", sep="\n")
