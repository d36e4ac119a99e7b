"""Telling the kinds of file apart."""

import io
from collections.abc import Sequence

from mppsim.files.blocks import Place, check_text
from mppsim.files.layout import TextOptions
from mppsim.files.lenient import ENCODING_HINT
from mppsim.files.names import expand
from mppsim.files.streams import open_text
from mppsim.stand_ins.dump import Dump
from mppsim.stand_ins.reading.scripts import read_queries, read_script
from mppsim.stand_ins.reading.tables import is_table, read_table


def read_files(files: Sequence[str], queries: Sequence[str], encoding: str, dump: Dump) -> None:
    TextOptions(encoding=encoding)  # checks it
    for path in expand(files) if files else ():
        text = _text(path, encoding)
        if is_table(text, path):
            read_table(text, path, dump)
        else:
            read_script(text, path, dump)
    for path in expand(queries) if queries else ():
        read_queries(_text(path, encoding), path, dump)


def _text(path: bytes, encoding: str) -> str:
    with open_text(path, encoding) as stream:
        data = stream.read()
    check_text(data, Place(path, 1), ENCODING_HINT)
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
