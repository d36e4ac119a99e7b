"""COPY TO: a result sent to the client, or saved in a file on the server."""

import io
from contextlib import closing, nullcontext
from typing import Any

from mppsim.columns.types import TEXT
from mppsim.dispatcher.frontend.client_results import encoded_pieces, fit_for_padding
from mppsim.dispatcher.frontend.client_socket import ClientSocket
from mppsim.dispatcher.frontend.copy_options import copy_options, server_path
from mppsim.dispatcher.session import Prepared, Session
from mppsim.files.streams import create_file
from mppsim.files.write import lines_of, write_lines, write_parquet
from mppsim.pgwire import backend, binary_copy
from mppsim.pgwire.rows import copy_rows
from mppsim.sql.statements import CopyTo
from mppsim.values.arrow import from_arrow


def copy_to(client: ClientSocket, session: Session, prepared: Prepared, statement: CopyTo) -> str:
    """Returns the command tag."""
    columns = prepared.columns or ()
    options = copy_options(statement, [column.name for column in columns])
    is_text, zone = options.format in ("text", "csv"), session.settings.timezone
    with closing(session.execute(prepared)) as result:
        batches = fit_for_padding(result.batches, columns)
        if statement.path is None:
            client.send(backend.copy_out_response(len(columns), binary=not is_text))
        destination = (
            nullcontext(_CopySink(client))
            if statement.path is None
            else create_file(server_path(statement.path))
        )
        with destination as sink:
            if options.format == "parquet":
                write_parquet(batches, columns, sink)
            elif options.format == "binary":
                binary = [True] * len(columns)
                pieces = (p for b in batches for p in encoded_pieces(b, columns, binary, zone))
                if statement.path is None:
                    for messages in binary_copy.copy_messages(pieces):
                        client.send(messages)
                else:
                    for part in binary_copy.file_parts(pieces):
                        sink.write(part)
            elif statement.path is None and options.encoding == "utf-8":
                for lines in lines_of(batches, columns, options, zone):
                    client.send(copy_rows(from_arrow(lines, TEXT)))  # a message for each row
            else:
                write_lines(lines_of(batches, columns, options, zone), options.encoding, sink)
    if statement.path is None:
        client.send(backend.COPY_DONE)
    return result.tag


class _CopySink(io.RawIOBase):
    def __init__(self, client: ClientSocket) -> None:
        self._client = client

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._client.send(backend.copy_data(bytes(data)))
        return len(data)
