"""Plans as people paste them, and as they go wrong."""

import json
import random
import re
import textwrap
from pathlib import Path

import pytest

from mppsim.errors import SqlError
from mppsim.prediction.predict import predict
from mppsim.server_plans import read_plans
from mppsim.settings import Settings

PLANS = Path(__file__).parent / "plans"
STAR = (PLANS / "star.txt").read_text()
JSON = json.dumps(json.loads((PLANS / "greenplum6.json").read_text()), indent=2)


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in text.splitlines())


def mail_wrapped(text):
    lines = text.splitlines()
    return "\n".join(textwrap.fill(line, 76, break_on_hyphens=False) for line in lines)


FORMS = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "indented": each_line("    {}"),
    "tab": each_line("\t{}"),
    "no-break spaces": lambda text: text.replace("  ", "\xa0 "),
    "quoted twice": lambda text: "Ann wrote:\n" + each_line("> > {}")(text) + "\nAny idea?\n",
    "markdown": lambda text: f"It is slow:\n```\n{text}\n```\n",
    "coloured": each_line("\x1b[32m{}\x1b[0m"),
    "right frame": each_line("{:200}|"),
    "quoted cells": lambda text: each_line('"{}"')(text.replace('"', '""')),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("text", [STAR, JSON])
def test_a_pasted_plan_is_the_same_plan(form, text):
    (clean,), (pasted,) = read_plans(text), read_plans(FORMS[form](text))
    assert pasted.work == clean.work and pasted.measured_ms == clean.measured_ms


def test_lines_that_a_mail_program_broke_are_joined():
    assert read_plans(mail_wrapped(STAR))[0].work == read_plans(STAR)[0].work


def test_the_order_of_json_keys_does_not_matter():
    statement = dict(reversed(json.loads(JSON)[0].items()))
    assert read_plans(json.dumps(statement))[0].work == read_plans(JSON)[0].work


def test_json_files_may_be_joined_without_a_line_break():
    assert len(read_plans(JSON + JSON + " " + JSON)) == 3


def test_a_transcript_gives_each_plan_with_its_statement():
    text = f"db=# EXPLAIN ANALYZE SELECT 1\ndb-# FROM orders;\n{STAR}db=# explain SELECT 2;\n{JSON}"
    assert [plan.sql for plan in read_plans(text)] == ["SELECT 1\nFROM orders", "SELECT 2"]


def test_sql_is_no_plan():
    assert read_plans("SELECT a->'b', c ->> 'd', '{\"Plan\": 1}' FROM t; -- Seq Scan on t\n") == []


def without_line(number):
    return "".join(line for at, line in enumerate(STAR.splitlines(True), 1) if at != number)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STAR.replace("rows=200000 loops=1)", "rows=2", 1), "line 10 .*must end in its cost"),
        (STAR.replace("Filter: 245000", "Filter: many"), "line 22 .*must be a number"),
        (STAR.replace("Merge Key: s.region", "..."), "line 4 .*neither a node"),
        (without_line(1), "line 2 .*first line is missing"),
        (without_line(17), "line 15 .*needs one input, but has 0"),
        (STAR[: STAR.index("->  Hash  (cost=431.09")], "line 10 .*needs two inputs, but has 1"),
        ("\n".join(map(str.strip, STAR.splitlines())), "line 1 .*needs one input"),
        (JSON[:700], r"line \d+ .*not valid JSON"),
        (JSON.replace("80000", "-1"), "Expected `float` >= 0"),
        ('- Plan:\n    Node Type: "Result"\n', "line 1 .*YAML or XML"),
        ('[{"Plan":' + '{"Node Type": "Result", "Plans": [' * 5000, "nested too deeply"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(SqlError, match=message):
        read_plans(text)


def test_a_damaged_plan_is_refused_or_predicted():
    rng, refused = random.Random(5), 0
    texts = [path.read_text() for path in sorted(PLANS.iterdir())]
    for _ in range(150):
        words = rng.choice(texts).split(" ")
        others = [word for word in words if word]
        at = rng.choice([at for at, word in enumerate(words) if word])
        alike = [word for word in others if word[:4] == words[at][:4]]
        zero = re.sub(r"\d+", "0", words[at])
        words[at] = rng.choice(["", zero, rng.choice(alike), rng.choice(others)])
        try:
            plans = read_plans(" ".join(words))
        except SqlError:
            refused += 1
            continue
        for plan in plans:
            target = plan.target(Settings())
            for work in (plan.as_given(target), *plan.with_filters(target)):
                assert predict(work, target).ms > 0
    assert 20 < refused < 130
