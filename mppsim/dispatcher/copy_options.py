"""The options of COPY, checked as PostgreSQL checks them."""

from dataclasses import dataclass

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.sql.statements import CopyFrom, CopyTo

_SUPPORTED = {"format", "delimiter", "null", "header", "quote", "escape", "encoding"}
_UNSUPPORTED = {"freeze", "force_quote", "force_not_null", "force_null"}
_BOOLEANS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
# In the text format these mean something after a backslash.
_ESCAPE_CHARACTERS = "\\.abcdefghijklmnopqrstuvwxyz0123456789"

CONTROL_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


@dataclass(frozen=True)
class CopyOptions:
    format: str  # text, csv or arrow
    delimiter: str
    null: str
    header: bool
    quote: str | None  # None unless the format is csv


def _invalid(message: str) -> SqlError:
    return SqlError(SqlState.INVALID_PARAMETER_VALUE, message)


def copy_options(statement: CopyFrom | CopyTo) -> CopyOptions:
    if statement.path is not None:
        error = unsupported("COPY with a file on the server")
        error.hint = 'Use "mppsim load", or psql\'s \\copy.'
        raise error
    for name in statement.options.keys() - _SUPPORTED:
        if name in _UNSUPPORTED:
            raise unsupported(f"COPY option {name.upper()}")
        raise SqlError(SqlState.SYNTAX_ERROR, f'option "{name}" not recognized')
    given = {name: str(value) for name, value in statement.options.items()}
    format = given.get("format", "text")
    if format in ("binary", "parquet") or (format == "arrow" and isinstance(statement, CopyTo)):
        raise unsupported(f'COPY format "{format}"')
    if format not in ("text", "csv", "arrow"):
        raise _invalid(f'COPY format "{format}" not recognized')
    if format == "arrow" and len(given) > 1:
        raise _invalid('COPY format "arrow" takes no other options')
    if given.get("encoding", "utf8").lower().replace("-", "") != "utf8":
        raise unsupported("a COPY encoding other than UTF8")
    header = given.get("header", "false").lower()
    if header not in _BOOLEANS:
        raise unsupported(f"COPY option HEADER {header}")
    is_csv = format == "csv"
    options = CopyOptions(
        format,
        given.get("delimiter", "," if is_csv else "\t"),
        given.get("null", "" if is_csv else "\\N"),
        _BOOLEANS[header],
        given.get("quote", '"' if is_csv else None),
    )
    if given.get("escape", options.quote) != options.quote:
        raise unsupported("a COPY escape that differs from the CSV quote")
    _check_characters(options)
    return options


def _check_characters(options: CopyOptions) -> None:
    delimiter, quote = options.delimiter, options.quote
    for name, character in (("delimiter", delimiter), ("quote", quote)):
        if character is not None and (len(character.encode()) != 1 or character in "\r\n"):
            raise _invalid(f"COPY {name} must be a single one-byte character that ends no line")
    if options.format == "text" and quote is not None:
        raise _invalid("COPY quote available only in CSV mode")
    if options.format == "text" and delimiter in _ESCAPE_CHARACTERS:
        raise _invalid(f'COPY delimiter cannot be "{delimiter}"')
    if delimiter == quote:
        raise _invalid("COPY delimiter and quote must be different")
    if set(options.null) & {delimiter, quote, "\r", "\n"}:
        raise _invalid("COPY null representation cannot hold the delimiter, the quote or a newline")


def regex_literal(characters: str) -> str:
    """ASCII characters as they match themselves in a pattern, inside brackets or outside."""
    return "".join(f"\\x{ord(character):02x}" for character in characters)
