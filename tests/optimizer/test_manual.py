"""The plans in doc/optimizer.md are the optimizer's own. REGENERATE=1 writes them anew.

A `plan` block has a query and two plans, whose titles say how to make them: `Before RULE:` and
`After RULE:` on the tables of rules/schema.sql, or `With SETTING:` and `By default:` on shop.sql.
"""

import os
import re
from pathlib import Path

from mppsim.plan import nodes as n
from mppsim.plan.build import definitions
from tests.optimizer.cases import explained, use_settings
from tests.optimizer.rules.outline import Outline
from tests.optimizer.rules.test_rules import stages_of

PAGE = Path(__file__).parents[2] / "doc/optimizer.md"
BLOCK = re.compile(r"(?<=```plan\n).*?(?=```)", re.DOTALL)
TITLE = re.compile(r"^(Before|After|With|By) (.*):$", re.MULTILINE)


class Short(Outline):
    """Leaves out the columns that a node only reads or passes on, unless they are the point."""

    def __init__(self, query, shows_columns):
        self.shows_columns = shows_columns
        super().__init__(query)

    def _tree(self, node):
        is_plain = type(node) is n.Project and not definitions(node)
        return self._tree(node.input) if is_plain else super()._tree(node)

    def _details(self, node):
        if type(node) is n.Project:
            made = definitions(node)
            columns = [each for each in node.columns if each.id in made]
            return ", ".join(f"{self._show(it)} = {self._show(made[it.id])}" for it in columns)
        details = super()._details(node)
        is_scan = isinstance(node, (n.Scan, n.SharedScan))
        return details.partition(" (")[0] if is_scan and not self.shows_columns else details


def plan_for(sql, word, subject, connection):
    if word in ("With", "By"):
        use_settings(connection, subject.split(", ") if word == "With" else [])
        lines = explained(connection, sql).splitlines()
        return [
            line for line in lines if not re.match(r" *(Hash Key|Optimizer|Bloom Filter)", line)
        ]
    stages = stages_of(sql)
    at = next(at for at, (rule, _, has_fired) in enumerate(stages) if rule == subject and has_fired)
    return Short(stages[at - (word == "Before")][1], subject == "prune_columns").lines


def test_the_plans_in_the_manual_are_current(shop):
    def remade(block):
        sql = block[0].partition("\n\n")[0]
        titles = list(TITLE.finditer(block[0]))
        before, after = plans = [plan_for(sql, *title.groups(), shop) for title in titles]
        assert before != after, sql
        text = [
            f"{title[0]}\n  " + "\n  ".join(plan) for title, plan in zip(titles, plans, strict=True)
        ]
        return "\n".join([sql, "", *text, ""])

    page = PAGE.read_text()
    actual, count = BLOCK.subn(remade, page)
    if os.environ.get("REGENERATE"):
        PAGE.write_text(actual)
    assert count > 10 and actual == page
