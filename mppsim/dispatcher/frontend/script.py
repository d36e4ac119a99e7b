"""Statements that no client has sent."""

from contextlib import closing

from mppsim.dispatcher.coordinator import Coordinator
from mppsim.dispatcher.frontend.client_results import encoded_pieces
from mppsim.dispatcher.session import Session
from mppsim.pgwire.rows import data_rows
from mppsim.sql.parse import parse


def run_script(coordinator: Coordinator, script: str) -> None:
    """Do all that a client's statements would cause, but drop the rows in place of sending them."""
    with closing(Session(coordinator, "mppsim", "mppsim", ("", 0), lambda _: None, {})) as session:
        for parsed in parse(script):
            result = session.execute(session.prepare(parsed))
            columns = result.columns or ()
            for vectors in result.batches:
                for piece in encoded_pieces(vectors, columns, [False] * len(columns), "UTC"):
                    data_rows(piece)
            session.sync()
