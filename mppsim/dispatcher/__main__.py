"""`python -m mppsim.dispatcher DIR`: the coordinator. Says in JSON how starting went."""

import argparse
import json
import os
import signal
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mppsim.dispatcher.hosting.fork_server import fork_server
from mppsim.errors import SqlError
from mppsim.storage.directory import DataDirectory

_LOWEST_PRIORITY = 19


def _arguments() -> dict[str, Any]:
    """All but the last two are for `Coordinator`."""
    parser = argparse.ArgumentParser(prog="python -m mppsim.dispatcher")
    parser.add_argument("directory", type=DataDirectory)
    parser.add_argument("--segments", type=int)
    parser.add_argument("--hosts", type=int)
    parser.add_argument("--link", default="")
    parser.add_argument("--plugin", dest="plugins", type=Path, action="append", default=[])
    parser.add_argument("--port", type=int)
    parser.add_argument("--ray")
    parser.add_argument("--memory")
    parser.add_argument("--throwaway", action="store_true", help="leave no files on Ray's nodes")
    parser.add_argument("--tied", action="store_true", help="stop when stdin closes")
    parser.add_argument("--precompile", action="store_true", help="run the common queries and end")
    return vars(parser.parse_args())


def _stop_when_stdin_closes() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> int:
    arguments = _arguments()
    is_tied, is_precompiler = arguments.pop("tied"), arguments.pop("precompile")
    directory, is_local = arguments["directory"], arguments["ray"] is None
    if is_precompiler:
        os.nice(_LOWEST_PRIORITY)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(is_precompiler))  # 1: unfinished
    if is_tied:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    # Children must not inherit the pipe, because the starter reads it until it closes.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with ExitStack() as cleanup:
        with answer:
            try:
                cleanup.enter_context(directory.locked())
                if is_local:
                    cleanup.enter_context(fork_server(directory.temporary))
                # Imported only now, so that the fork server loads numba at the same time as we do.
                from mppsim.dispatcher.coordinator import Coordinator
                from mppsim.dispatcher.frontend.client import serve
                from mppsim.dispatcher.frontend.script import run_script
                from mppsim.dispatcher.hosting.precompiler import common_queries, precompiler
                from mppsim.dispatcher.running.migration import migrate

                coordinator = Coordinator(cleanup, **arguments)
                for news in migrate(coordinator.catalog, coordinator.gangs, coordinator.janitor):
                    if isinstance(news, str):
                        print(news, file=sys.stderr)  # the server log
                    print(json.dumps({"migration": news}), file=answer, flush=True)
            except (SqlError, OSError) as error:
                more = {part: getattr(error, part, None) for part in ("detail", "hint")}
                print(json.dumps({"error": str(error), **more}), file=answer)
                return 1
            print(json.dumps({"ready": True}), file=answer)
        if is_precompiler:
            run_script(coordinator, common_queries())
            return 0
        if is_local and arguments["memory"] is None:  # it is outside the memory budget
            cleanup.enter_context(precompiler(directory.temporary / "precompiler"))
        serve(coordinator)
    return 0


if __name__ == "__main__":
    # Sessions' threads may be in the middle of anything; what is committed is on the disk.
    try:
        os._exit(main())
    except SystemExit as stop:
        os._exit(int(stop.code or 0))
