"""pg_stats and pg_class as CSV. Columns go by their headers, and one file may have both kinds."""

import re
from collections.abc import Mapping

from mppsim.files.blocks import Place
from mppsim.files.lenient import numbered_rows
from mppsim.files.names import simple_name
from mppsim.plan.manifest import Layout
from mppsim.stand_ins.dump import Dump, TableName

_HEADER = re.compile(
    r'^(?=.*\b(?:tablename|relname)\b)(?=.*\b(?:attname|reltuples)\b)[\w ",;|\t]+$',
    re.IGNORECASE | re.MULTILINE,
)
_EXPORT_HINT = "Export it with COPY ... (FORMAT csv, HEADER)."
_TITLE_LINES = 10
_PSQL_FRAME = re.compile(r"[-+]+|\(\d+ rows?\)")
_COUNTS = ("n_distinct", "reltuples")
_NUMBERS = ("null_frac", "correlation", *_COUNTS)
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)-?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)


def is_table(text: str, path: bytes) -> bool:
    head = "\n".join(text.split("\n", _TITLE_LINES)[:_TITLE_LINES])
    return path.lower().endswith((b".csv", b".tsv")) or _HEADER.search(head) is not None


def read_table(text: str, path: bytes, dump: Dump) -> None:
    header = _HEADER.search(text)
    if header is None:
        message = "there is no header with tablename and attname, or with relname and reltuples"
        raise Place(path, 1).malformed(message, _EXPORT_HINT)
    first = Place(path, 1 + text.count("\n", 0, header.start()))
    delimiter = max(",;\t|", key=header[0].count)
    layout = Layout("utf-8", delimiter, '"', is_padded=True, first_line=first.line, width=0)
    rows = numbered_rows(text[header.start() :], first, layout, _EXPORT_HINT)
    names = [simple_name(name) for name in next(rows)[1]]
    while not names[-1]:
        names.pop()
    for place, cells in rows:
        if len(cells) == 1 and _PSQL_FRAME.fullmatch(cells[0].strip()):
            continue
        if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
            raise place.malformed(f"the row has {len(cells)} fields, not {len(names)}")
        fields = {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
        fields = {name: cell for name, cell in fields.items() if cell not in ("NULL", "\\N")}
        commas = [name for name in _NUMBERS if _DECIMAL_COMMA.fullmatch(fields.get(name, ""))]
        has_point = any(_THOUSANDS_POINT.fullmatch(fields.get(name, "")) for name in _COUNTS)
        if has_point and (commas or delimiter == ";"):  # from a spreadsheet with decimal commas
            raise place.malformed("a count has a thousands separator", "Save it without.")
        fields |= {name: fields[name].replace(",", ".") for name in commas}
        if list(fields) != [simple_name(cell) for cell in fields.values()]:  # the header again
            add_row(place, fields, dump)


def add_row(place: Place, fields: Mapping[str, str], dump: Dump) -> None:
    name = fields.get("tablename") or fields.get("relname")
    if not name:
        raise place.malformed("the row names no table")
    table = TableName(fields.get("schemaname") or fields.get("nspname") or None, name)
    if fields.get("reltuples"):
        dump.add_row_count(place, table, fields)
    if fields.get("attname"):
        dump.add_column(place, table, fields["attname"], fields)
