"""The options of COPY, checked as PostgreSQL checks them."""

import codecs
import os
import re
from collections.abc import Sequence

from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.plan.manifest import CopyOptions
from mppsim.sql.statements import CopyFrom, CopyTo

_CSV_ONLY = {"quote", "escape", "force_quote", "force_not_null", "force_null"}
_FROM_ONLY = {"force_not_null", "force_null", "freeze"}
_KNOWN = {"format", "delimiter", "null", "header", "encoding", "trailing_delimiter", "freeze"}
_UNSUPPORTED = {"default", "on_error", "reject_limit", "log_verbosity"}
_BOOLEANS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
# In the text format these mean something after a backslash.
_ESCAPE_CHARACTERS = "\\.abcdefghijklmnopqrstuvwxyz0123456789"

Given = dict[str, str | tuple[str, ...]]


def _not_available(option: str, where: str) -> SqlError:
    message = f"COPY {option.replace('_', ' ')} available only {where}"
    return SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)


def copy_options(statement: CopyFrom | CopyTo, columns: Sequence[str]) -> CopyOptions:
    given = statement.options
    format = _format(statement)
    _check_names(given, format, is_from=isinstance(statement, CopyFrom))
    is_csv = format == "csv"
    quote = str(given.get("quote", '"')) if is_csv else None
    is_matched = str(given.get("header")).lower() == "match"
    if is_matched and isinstance(statement, CopyTo):
        raise _not_available("header match", "using COPY FROM")
    options = CopyOptions(
        format,
        delimiter=str(given.get("delimiter", "," if is_csv else "\t")),
        null=str(given.get("null", "" if is_csv else "\\N")),
        header="match" if is_matched else str(_boolean(given, "header")).lower(),
        quote=quote,
        escape=str(given.get("escape", quote)) if is_csv else None,
        encoding=_encoding(str(given.get("encoding", "utf8"))),
        trailing_delimiter=_boolean(given, "trailing_delimiter"),
        force_quote=_column_list(given, "force_quote", columns),
        force_null=_column_list(given, "force_null", columns),
        force_not_null=_column_list(given, "force_not_null", columns),
    )
    _check_characters(options)
    return options


def server_path(path: str) -> bytes:
    if not os.path.isabs(path):
        hint = 'Give an absolute path, or use "mppsim load" or psql\'s \\copy.'
        raise SqlError(SqlState.INVALID_NAME, "relative path not allowed for COPY", hint=hint)
    return path.encode()


def _format(statement: CopyFrom | CopyTo) -> str:
    is_parquet = (statement.path or "").lower().endswith(".parquet")
    format = str(statement.options.get("format", "parquet" if is_parquet else "text"))
    from_client = isinstance(statement, CopyFrom) and statement.path is None
    if format in ("arrow", "manifest") and not from_client:
        raise unsupported(f'COPY format "{format}"')
    if format not in ("text", "csv", "binary", "parquet", "arrow", "manifest"):
        raise invalid_parameter(f'COPY format "{format}" not recognized')
    return format


def _check_names(given: Given, format: str, is_from: bool) -> None:
    for name in given:
        if name in _UNSUPPORTED:
            raise unsupported(f"COPY option {name.upper()}")
        if name not in _KNOWN | _CSV_ONLY:
            raise SqlError(SqlState.SYNTAX_ERROR, f'option "{name}" not recognized')
        if name != "format" and format not in ("text", "csv"):
            raise invalid_parameter(f'COPY format "{format}" takes no other options')
        if name in _CSV_ONLY and format != "csv":
            raise _not_available(name, "in CSV mode")
        if name in ({"force_quote"} if is_from else _FROM_ONLY):
            raise _not_available(name, f"using COPY {'TO' if is_from else 'FROM'}")


def _boolean(given: Given, name: str) -> bool:
    value = str(given.get(name, "false")).lower()
    if value not in _BOOLEANS:
        raise SqlError(SqlState.SYNTAX_ERROR, f"{name} requires a Boolean value")
    return _BOOLEANS[value]


def _column_list(given: Given, name: str, columns: Sequence[str]) -> tuple[str, ...]:
    listed = given.get(name, ())
    if listed == "*":
        return tuple(columns)
    if not isinstance(listed, tuple):
        raise invalid_parameter(f'argument to option "{name}" must be a list of column names')
    for column in listed:
        if column not in columns:
            message = f'{name.upper()} column "{column}" not referenced by COPY'
            raise SqlError(SqlState.INVALID_COLUMN_REFERENCE, message)
    return listed


def _encoding(name: str) -> str:
    """Python's name for one of PostgreSQL's, which calls cp1252 WIN1252."""
    try:
        codec = codecs.lookup(re.sub(r"(?i)^win(?=\d)", "cp", name)).name
        "".encode(codec)
    except LookupError:
        raise invalid_parameter(
            'argument to option "encoding" must be a valid encoding name'
        ) from None
    return codec


def _check_characters(options: CopyOptions) -> None:
    delimiter, quote = options.delimiter, options.quote
    for name, character in (("delimiter", delimiter), ("quote", quote), ("escape", options.escape)):
        if character is not None and (len(character.encode()) != 1 or character in "\r\n"):
            raise invalid_parameter(
                f"COPY {name} must be a single one-byte character that ends no line"
            )
    if options.format == "text" and delimiter in _ESCAPE_CHARACTERS:
        raise invalid_parameter(f'COPY delimiter cannot be "{delimiter}"')
    if delimiter == quote:
        raise invalid_parameter("COPY delimiter and quote must be different")
    if set(options.null) & {delimiter, quote, "\r", "\n"}:
        raise invalid_parameter(
            "COPY null representation cannot hold the delimiter, the quote or a newline"
        )
