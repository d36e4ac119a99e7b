"""Names as SQL writes them."""

import re
from functools import lru_cache


def identifier(spelling: str) -> str:
    """The name that an identifier stands for: ASCII letters fold unless it is quoted."""
    if spelling.startswith('"'):
        name = spelling[1:-1].replace('""', '"').encode()
    else:
        name = spelling.encode().lower()
    return name[:63].decode(errors="ignore")


@lru_cache(maxsize=4096)
def quote_identifier(name: str) -> str:
    import postgast  # segments have no other use for the parser

    is_plain = re.fullmatch("[a-z_][a-z0-9_]*", name) and (
        postgast.scan(name).tokens[0].keyword_kind <= postgast.pg_query_pb2.UNRESERVED_KEYWORD
    )
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def qualified(*names: str) -> str:
    return ".".join(map(quote_identifier, names))


def respelled(text: str) -> str:
    """A name, with or without its schema, as `qualified` would write it."""
    return qualified(*map(identifier, re.findall(r'"(?:[^"]|"")*"|[^\s.]+', text)))
