"""COPY TO STDOUT, in PostgreSQL's text and CSV formats."""

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.arrow import from_arrow, to_arrow
from mppsim.columns.formatting import to_text
from mppsim.columns.types import TEXT
from mppsim.dispatcher.client_socket import ClientSocket
from mppsim.dispatcher.copy_options import CONTROL_ESCAPES, CopyOptions, copy_options, regex_literal
from mppsim.dispatcher.session import Prepared, Session
from mppsim.pgwire import backend
from mppsim.pgwire.rows import copy_rows
from mppsim.sql.statements import CopyTo


def copy_to_client(
    client: ClientSocket, session: Session, prepared: Prepared, statement: CopyTo
) -> str:
    """Returns the command tag."""
    options = copy_options(statement)
    zone = session.settings["timezone"]
    count = 0
    with closing(session.execute(prepared)) as result:
        columns = result.columns or ()
        client.send(backend.copy_out_response(len(columns)))
        if options.header:
            client.send(_lines([pa.array([column.name]) for column in columns], options))
        for vectors in result.batches:
            texts = [to_text(v, c.type, zone) for v, c in zip(vectors, columns, strict=True)]
            client.send(_lines([to_arrow(text, TEXT) for text in texts], options))
            count += len(vectors[0])
    client.send(backend.COPY_DONE)
    return f"COPY {count}"


def _lines(columns: Sequence[pa.Array], options: CopyOptions) -> memoryview:
    fields = []
    for column in columns:
        text = column.cast(pa.string())
        if options.quote:
            text = _quoted(text, options, options.quote, alone=len(columns) == 1)
        else:
            text = _escaped(text, options.delimiter)
        fields.append(text.fill_null(options.null))
    lines = pc.binary_join_element_wise(*fields, options.delimiter)
    return copy_rows(from_arrow(lines, TEXT))


def _escaped(text: pa.Array, delimiter: str) -> pa.Array:
    escapes = {"\\": "\\", delimiter: delimiter}
    escapes |= {control: letter for letter, control in CONTROL_ESCAPES.items()}
    if pc.any(pc.match_substring_regex(text, f"[{regex_literal(''.join(escapes))}]")).as_py():
        for character, letter in escapes.items():
            text = pc.replace_substring(text, character, f"\\{letter}")
    return text


def _quoted(text: pa.Array, options: CopyOptions, quote: str, alone: bool) -> pa.Array:
    # Unquoted, these would read as NULL or as the end of the data.
    ambiguous = pa.array([options.null, "\\."] if alone else [options.null])
    special = pc.match_substring_regex(text, rf"[{regex_literal(options.delimiter + quote)}\r\n]")
    doubled = pc.replace_substring(text, quote, quote * 2)
    quoted = pc.binary_join_element_wise(quote, doubled, quote, "")
    return pc.if_else(pc.or_(special, pc.is_in(text, ambiguous)), quoted, text)
