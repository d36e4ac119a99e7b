"""A query as indented lines. Unlike EXPLAIN it shows projections, marks and aggregate calls."""

from mppsim.plan import nodes as n
from mppsim.plan.build import definitions
from mppsim.plan.expressions import TRUE, Column, Constant, Parameter
from mppsim.plan.tree import inputs


class Outline:
    def __init__(self, query):
        self.labels = query.ids.labels
        self.names = {}
        self.lines = []
        for tree in (*query.before, query.root):
            self.lines += self._tree(tree)

    def _name(self, number, label):
        """Numbered as they appear, so that the ids which rules happen to draw do not show."""
        if number not in self.names:
            taken = sum(name.partition("#")[0] == label for name in self.names.values())
            self.names[number] = f"{label}#{taken + 1}" if taken else label
        return self.names[number]

    def _tree(self, node):
        below = [f"  {line}" for child in inputs(node) for line in self._tree(child)]
        condition = getattr(node, "condition", TRUE)
        where = f" where {self._show(condition)}" if condition != TRUE else ""
        return [f"{type(node).__name__} {self._details(node)}".rstrip() + where, *below]

    def _details(self, node):
        show = self._show
        match node:
            case n.Scan():
                return f"{node.name} {show(node.columns)}"
            case n.Values():
                return f"{show(node.columns)} = {show(node.values)}"
            case n.Expand():
                return f"{show(node.columns)} = {show(node.projections)}"
            case n.Append():
                return f"{show(node.columns)} = {show(node.sources)}"
            case n.SharedScan():
                return f"{self._name(node.share, node.alias)} {show(node.columns)}"
            case n.Share():
                return self._name(node.share, node.name)
            case n.SetParameters():
                return ", ".join(self._name(number, "$p") for number in node.parameters)
            case n.Project():
                made = definitions(node)
                return ", ".join(
                    f"{show(each)} = {show(made[each.id])}" if each.id in made else show(each)
                    for each in node.columns
                )
            case n.Join():
                mark = f" into {show(node.mark)}" if node.mark else ""
                return f"{node.kind} on {show(node.keys)}{mark}"
            case n.Aggregate():
                return f"by {show(node.keys)} {show(node.calls)}"
            case n.Window():
                return f"by {show(node.partition)} order {show(node.order)} {show(node.calls)}"
            case n.Sort():
                return show(node.keys) + (f" first {node.limit}" if node.limit else "")
            case n.Limit():
                return f"{show(node.count)} offset {show(node.offset)}"
        return ""

    def _show(self, item):
        show = self._show
        match item:
            case tuple():
                return f"({', '.join(map(show, item))})"
            case Column():
                return self._name(item.id, self.labels.get(item.id, "v"))
            case Parameter():
                return self._name(item.id, "$p")
            case Constant():
                return "NULL" if item.value is None else repr(item.value)
            case n.JoinKey():
                return f"{show(item.left)} {'<=>' if item.null_safe else '='} {show(item.right)}"
            case n.SortKey():
                return show(item.column) + " desc" * item.descending
            case n.AggregateCall() | n.WindowCall():
                text = f"{show(item.column)} = {item.function}{show(item.args)}"
                if order := getattr(item, "order", ()):
                    text += f" order {show(order)}"
                return text + (f" where {show(item.filter)}" if item.filter != TRUE else "")
        if len(item.args) > 1 and (
            item.function in ("and", "or") or not item.function[0].isalpha()
        ):
            return f"({f' {item.function} '.join(map(show, item.args))})"
        return item.function + show(item.args)
