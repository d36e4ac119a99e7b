"""Keeping connection strings out of errors, histories and reports."""

import re
from collections.abc import Mapping

_PASSWORD = r"(?:password|pwd)(?:=|\s*=\s*[^\s'$:%])|://[^\s/:]{0,99}:\S{0,999}@"
# Either end of an ATTACH counts, since a quote in a password can cut the statement in two.
_ATTACH = r"""(?<!['"])\battach\b(?!\s+partition\b)|\bas\s+\w+\s*\(\s*type\s+\w+\s*\)"""
_CONNECTION_STRING = re.compile(f"{_PASSWORD}|{_ATTACH}", re.IGNORECASE)
_OTHER_SYNTAX = re.compile(r"(?:password|pwd)\s*[=:]|://|:.*@", re.IGNORECASE)


def may_hold_password(text: str) -> bool:
    """Whether SQL or a command line seems to have a connection string, however mistyped."""
    return _CONNECTION_STRING.search(text) is not None


def check_not_misread(options: Mapping[str, object]) -> None:
    """Raise ValueError if a password seems to have been parsed as part of another option.

    `host=a;password=b` gives libpq a host of that name, which its errors would quote.
    """
    for name, value in options.items():
        is_secret = name.lower().endswith(("password", "pwd", "secret"))
        if not is_secret and _OTHER_SYNTAX.search(str(value)):
            raise ValueError


def libpq_options(address: str) -> dict[str, str]:
    """Raises ValueError, which quotes nothing, where libpq's own error might quote a password."""
    import psycopg

    try:
        parsed = psycopg.conninfo.conninfo_to_dict(address)
    except (psycopg.Error, UnicodeError):
        raise ValueError from None
    options = {name: str(value) for name, value in parsed.items()}
    check_not_misread(options)
    # In a URL, an @ or a / in the password moves the rest of it into the next part.
    is_url = address.startswith(("postgresql://", "postgres://"))
    is_cut = is_url and "@" in options.get("host", "") + options.get("dbname", "")
    if is_cut or not re.fullmatch(r"[\d,]*", options.get("port", "")):
        raise ValueError
    return options
