"""Reading and writing one JSON document. jsonb is held as the text that `write` gives."""

import json
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

import msgspec

from mppsim.columns.effort import checkpoint
from mppsim.columns.types import numeric_overflow
from mppsim.errors import SqlError, SqlState

# PostgreSQL's limits on the digits of a numeric before and after its point.
_MOST_WHOLE_DIGITS, _MOST_PLACES = 131072, 16383


class Number(Decimal):
    """Written without an exponent, and with the decimal places that it was read with."""


Document = dict[str, Any] | list[Any] | str | Decimal | int | bool | None


def _number(text: str) -> Number:
    try:
        number = Number(text)
    except InvalidOperation:
        raise numeric_overflow() from None
    if number.adjusted() >= _MOST_WHOLE_DIGITS or int(number.as_tuple().exponent) < -_MOST_PLACES:
        raise numeric_overflow()
    return number if number else Number(number.copy_abs())


def _refuse(word: str) -> NoReturn:
    raise json.JSONDecodeError(f'Token "{word}" is invalid', word, 0)


def in_key_order(members: dict[str, Any]) -> dict[str, Any]:
    """jsonb keeps shorter keys first."""
    keys = sorted(members)
    keys.sort(key=len if "".join(keys).isascii() else lambda key: len(key.encode()))
    return {key: members[key] for key in keys}


_as_written = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=_refuse)
_as_jsonb = json.JSONDecoder(parse_float=_number, parse_constant=_refuse, object_hook=in_key_order)
_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(f"{number:f}")).encode


def read(text: str, decoder: json.JSONDecoder = _as_jsonb) -> Document:
    try:
        document: Document = decoder.decode(text)
    except ValueError as error:  # which is also raised for a lone surrogate in a key
        raise _bad_json(getattr(error, "msg", str(error))) from None
    except RecursionError:
        raise too_deep() from None
    return document


def write(document: Document) -> str:
    """The keys of its objects must be `in_key_order`."""
    try:
        text = msgspec.json.format(_encode(document), indent=0).decode()
    except UnicodeEncodeError:
        raise _bad_json("A Unicode surrogate has no partner") from None
    except RecursionError:
        raise too_deep() from None
    if "\\u0000" in text and "\\u0000" in text.replace("\\\\", ""):
        detail = "\\u0000 cannot be converted to text."
        message = "unsupported Unicode escape sequence"
        raise SqlError(SqlState.UNTRANSLATABLE_CHARACTER, message, detail=detail)
    return text


def escape(string: str) -> str:
    """The string as JSON writes it, without the quotes around it."""
    return write(string)[1:-1]


def unescape(contents: str) -> str:
    string = str(read(f'"{contents}"'))
    write(string)  # which refuses what text cannot hold
    return string


def parse_json(text: str) -> str:
    read(text, _as_written)
    return text


def parse_jsonb(text: str) -> str:
    return write(read(text))


def ranks(texts: Sequence[str]) -> list[int]:
    """Integers in the order of some jsonb values, equal for equal ones."""
    keys = []
    for text in texts:
        checkpoint()
        keys.append(_order_key(read(text)))
    found, rank, previous = [0] * len(keys), 0, None
    for at in sorted(range(len(keys)), key=keys.__getitem__):
        rank += keys[at] != previous
        found[at], previous = rank, keys[at]
    return found


def _order_key(document: Document, is_root: bool = True) -> tuple[Any, ...]:
    """Compares as PostgreSQL's jsonb does: by kind, then by size, then member by member."""
    match document:
        case dict():
            members = [(key, _order_key(value, False)) for key, value in document.items()]
            return 5, len(members), members
        case [] if is_root:  # PostgreSQL stores a lone scalar as an array of one
            return (-1,)
        case list():
            return 4, len(document), [_order_key(item, False) for item in document]
        case bool():
            return 3, document
        case None:
            return (0,)
    return 1 if isinstance(document, str) else 2, document


def too_deep() -> SqlError:
    return SqlError(SqlState.STATEMENT_TOO_COMPLEX, "JSON is nested too deeply")


def _bad_json(reason: str) -> SqlError:
    message = "invalid input syntax for type json"
    return SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message, detail=f"{reason}.")
