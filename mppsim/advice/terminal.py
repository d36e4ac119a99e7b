"""An answer as text."""

import math
import string
import textwrap
from collections.abc import Iterator

from mppsim.advice import tables
from mppsim.advice.answer import Answer
from mppsim.advice.survey import Survey
from mppsim.advice.tables import Table
from mppsim.bench.harness.session import NO_FILTER
from mppsim.bench.report.figures import times
from mppsim.bench.report.text_table import TextTable
from mppsim.trace.words import one_line

_WIDTH, _PLOT_WIDTH = 100, 60


def print_answer(answer: Answer) -> None:
    print(one_line(f"{answer.name.capitalize()}{': ' * bool(answer.sql)}{answer.sql}", _WIDTH))
    given = answer.given.estimate
    _say(f"Target: {given.likely.target}.")
    _say(tables.headline(answer))
    _say(answer.given.measurement)
    _print_table("Where the predicted time goes", tables.where_it_goes(given.likely))
    for variant in answer.explained:
        _print_table(f"Filters, predicted: {variant.name}", tables.filters_of(variant.estimate))
    print_alternatives(answer)
    if survey := answer.survey:
        (_print_curve if len(survey.axes) == 1 else _print_map)(survey)
    print_advice(answer)


def print_alternatives(answer: Answer) -> None:
    target = answer.given.estimate.likely.target
    _print_table(f"Alternatives, predicted for {target}", tables.alternatives(answer.comparison))


def print_advice(answer: Answer) -> None:
    print()
    for note in answer.notes:
        _say(f"Note: {note}", indent="      ")
    _say(f"Advice: {answer.advice}", indent="        ")
    if answer.to_try:
        print(f"\n{answer.to_try}")


def _print_curve(survey: Survey) -> None:
    _print_table(f"Predicted as {survey.axes[0].setting} varies", tables.curve(survey))
    print()
    for line in _plot(survey):
        print(f"  {line}".rstrip())
    print()
    for finding in tables.findings(survey):
        _say(finding)


def _plot(survey: Survey) -> Iterator[str]:
    """A line for each value, with each contender's speed-up on a logarithmic scale."""
    letters = _letters(survey)
    rows = {
        one_line(value): {
            letter: math.log(speed_up.likely)
            for name, letter in letters.items()
            if (speed_up := comparison.speed_up(comparison.named(name)))
        }
        for (value,), comparison in survey.points.items()
    }
    logs = [log for row in rows.values() for log in row.values()]
    low, high = min([-0.1, *logs]), max([0.1, *logs])
    margin = max(map(len, rows))

    def column(log: float) -> int:
        return round((log - low) / (high - low) * (_PLOT_WIDTH - 1))

    key = ", ".join(f"{letter} {name}" for name, letter in letters.items())
    yield f"Speed-up over no filter, which is at |: {key}{', * several' * (len(letters) > 1)}"
    for value, row in rows.items():
        line = ["."] * _PLOT_WIDTH
        line[column(0)] = "|"
        for letter, log in row.items():
            line[column(log)] = letter if line[column(log)] in ".|" else "*"
        yield f"{value:>{margin}}  {''.join(line)}"
    left, right = times(math.exp(low)), times(math.exp(high))
    yield f"{'':{margin}}  {left}{right:>{_PLOT_WIDTH - len(left)}}"


def _print_map(survey: Survey) -> None:
    down, across = survey.axes
    letters = {"": "", NO_FILTER: "-", **_letters(survey)}
    rows = [
        [value, *(f"{letters[name]} {speed_up}" for name, speed_up in row)]
        for value, row in zip(down.values, tables.map_of(survey), strict=True)
    ]
    title = f"What wins where, predicted; {across.setting} goes across"
    _print_table(title, Table([down.setting, *across.values], rows, 1 + len(across.values)))
    key = ", ".join(f'"{letter}" {name}' for name, letter in letters.items() if name)
    _say(f"The winner is {key}. {tables.MAP_KEY}")


def _letters(survey: Survey) -> dict[str, str]:
    return dict(zip(survey.contenders, string.ascii_uppercase, strict=False))


def _print_table(title: str, table: Table) -> None:
    print(f"\n{one_line(title)}")
    first, *rest = map(one_line, table.headings)
    rows = [[f"  {one_line(row[0], 60)}", *map(one_line, row[1:])] for row in table.rows]
    TextTable([f"  {first}", *rest], table.labels).print(rows)


def _say(text: str, indent: str = "") -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    wrapper.break_long_words = False
    print(wrapper.fill(one_line(text, 2000)))
