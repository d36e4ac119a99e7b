"""Cloudberry's SQL as PostgreSQL takes it."""

import re


def without_distribution(sql: str) -> str:
    return re.sub(r"\sDISTRIBUTED (BY \(.*?\)|\w+)", "", sql)
