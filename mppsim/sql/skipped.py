"""Statements about what mppsim does not have: roles, privileges, functions and so on.

They are known by their first words and not parsed, since Greenplum's forms of many are not in
PostgreSQL's grammar.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.sql.tokens import Token
from mppsim.values.identifiers import identifier

FUNCTIONS = ("function", "procedure", "aggregate", "routine")
TABLES = ("foreign table", "external table", "incremental materialized view", "dynamic table")
# Queries may need these, so each that is skipped gets a warning with its name.
WARNED_OF = (
    *FUNCTIONS, *TABLES, "cast", "collation", "database", "event trigger", "operator class",
    "operator family", "operator", "subscription",
)  # fmt: skip
_QUIET = (
    "access method", "conversion", "default privileges", "foreign data wrapper", "group",
    "language", "large object", "policy", "profile", "protocol", "publication", "resource group",
    "resource queue", "role", "server", "statistics", "tablespace", "tag", "text search",
    "transform", "user mapping", "user",
)  # fmt: skip
_ADJECTIVES = "or replace|ordered|readable|writable|trusted|procedural|default"
_OBJECT = re.compile(
    rf"(?P<verb>create|alter|drop|comment on) (?:(?:{_ADJECTIVES}) )*"
    rf"(?P<kind>{'|'.join((*WARNED_OF, *_QUIET)).replace('external', 'external(?: web)?')}) "
    r"(?P<optional>if (?:not )?exists )?"
)
_WHOLE = re.compile(
    r"(grant|revoke|security label|reassign owned|reindex|cluster|checkpoint|alter extension) "
    r"|(alter (?:table|type)) .* set (?:subpartition template|(?:default )?encoding) \( "
)
_MOST_WORDS = 40  # to recognise a statement by


class Skipped(NamedTuple):
    tag: str
    verb: str = ""
    kind: str = ""
    name: tuple[str, ...] = ()
    is_optional: bool = False  # IF EXISTS or IF NOT EXISTS


def skipped(source: bytes, statement: Sequence[Token]) -> Skipped | None:
    spellings = [source[token.start : token.end].decode() for token in statement[:_MOST_WORDS]]
    text = "".join("? " if " " in word else f"{word.lower()} " for word in spellings)
    if found := _WHOLE.match(text):
        return Skipped((found[1] or found[2]).upper())
    if not (found := _OBJECT.match(text)):
        return None
    verb, kind = found["verb"], found["kind"].replace(" web", "")
    first, *rest = spellings[found[0].count(" ") :] or [""]
    name = (first, rest[1]) if len(rest) > 1 and rest[0] == "." else (first,)
    tag = "COMMENT" if verb == "comment on" else f"{verb} {kind}".upper()
    return Skipped(tag, verb, kind, tuple(map(identifier, name)), bool(found["optional"]))
