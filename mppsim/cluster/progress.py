"""Showing that long work is going on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape


@contextmanager
def activity(description: str, unit: str = "rows") -> Iterator[Callable[[int], None]]:
    """A spinner, if stderr is a terminal. Yields a function that counts what is done."""
    description = escape(description)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        status.update(f"{description}: {done:,} {unit}")

    with Console(stderr=True).status(description) as status:
        yield advance
