"""From an expression to a tree of closures."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from mppsim.columns.batch import Batch
from mppsim.columns.combine import to_scalars
from mppsim.columns.strict import apply_strictly, apply_to_present, spread
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.executor.context import Environment
from mppsim.executor.functions import arrays, branches, catalog, logic, membership, pools, quotients
from mppsim.executor.functions.site import Evaluator, Site, constant_vector
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter
from mppsim.plan.functions import NOT_STRICT, VOLATILE, is_volatile

# Forms that decide for themselves how their arguments are evaluated.
_FORMS = {
    "and": logic.connective,
    "or": logic.connective,
    "case": branches.case,
    "coalesce": branches.coalesce,
    "let": branches.let,
    "any_element": arrays.any_element,
    "in": membership.in_list,
    "within": membership.within,
}


def fold(expression: Expression, env: Environment) -> Expression:
    """Replace parameters, and whatever follows from constants alone, by constants."""
    if isinstance(expression, Parameter):
        return Constant(env.parameters[expression.id], expression.type)
    if not isinstance(expression, Call):
        return expression
    env.check_interrupt()
    args = tuple([fold(arg, env) for arg in expression.args])
    call = Call(expression.function, args, expression.type)
    values = [arg.value for arg in args if isinstance(arg, Constant)]
    if None in values and call.function not in NOT_STRICT:
        return Constant(None, call.type)
    if len(values) < len(args) or call.function in VOLATILE:
        return call
    try:
        vector = Compiler(env).compile(call)(Batch(1))
    except SqlError:
        return call  # an error only if some row gets here
    return Constant(to_scalars(vector, call.type)[0], call.type)


class Compiler:
    """Compiles folded expressions. A call that occurs twice in `together` is computed once."""

    def __init__(
        self, env: Environment, together: Sequence[Expression] = (), uses_pools: bool = True
    ) -> None:
        self._env = env
        self._uses_pools = uses_pools
        self._uses = _count_calls(together)
        self._compiled: dict[Call, Evaluator] = {}
        self._inputs: dict[Call, frozenset[Column]] = {}

    def compile(self, expression: Expression) -> Evaluator:
        if isinstance(expression, Column):
            column = expression.id
            return lambda batch: batch[column]
        if isinstance(expression, Constant):
            vector = constant_vector(expression)
            return lambda batch: vector
        assert isinstance(expression, Call)
        evaluate = self._compiled.get(expression)
        if evaluate is None:
            evaluate = self._compile_call(expression)
            if self._uses[expression] > 1 and not is_volatile(expression):
                evaluate = _once_per_batch(evaluate)
            self._compiled[expression] = evaluate
        return evaluate

    def _compile_call(self, call: Call) -> Evaluator:
        self._env.check_interrupt()
        site = Site(call, self._env)
        if self._uses_pools and len(inputs := self._columns(call)) == 1:
            (column,) = inputs
            if column.type.is_text and pools.may_tabulate(call):
                by_row = Compiler(self._env, uses_pools=False)
                return pools.by_pool_entry(site, column, partial(by_row.compile, call))
        if call.function in _FORMS:
            return _FORMS[call.function](call, self.compile)
        if quotients.compares_quotient(call):
            return quotients.quotient_comparison(call, self.compile)
        return _apply(site, [self.compile(arg) for arg in call.args])

    def _columns(self, call: Expression) -> frozenset[Column]:
        if not isinstance(call, Call):
            return frozenset([call] if isinstance(call, Column) else [])
        if call not in self._inputs:
            read = [self._columns(arg) for arg in call.args]
            if call.function in ("let", "any_element"):  # the body's placeholders are not inputs
                read[-1] = frozenset(column for column in read[-1] if column.id >= 0)
            self._inputs[call] = frozenset().union(*read)
        return self._inputs[call]


def _apply(site: Site, args: list[Evaluator]) -> Evaluator:
    function = partial(catalog.implementation(site.call), site)
    if site.name in VOLATILE:
        return lambda batch: function(batch.rows, *[spread(a(batch), batch.rows) for a in args])
    if site.name in NOT_STRICT:
        return lambda batch: function(*[arg(batch) for arg in args])
    apply = apply_to_present if site.name in catalog.COSTLY else apply_strictly
    return lambda batch: apply(function, [arg(batch) for arg in args], site.type)


def _count_calls(expressions: Sequence[Expression]) -> Counter[Call]:
    """How often each call is used, not counting uses within a second copy of its parent."""
    uses: Counter[Call] = Counter()
    pending = list(expressions)
    while pending:
        expression = pending.pop()
        if isinstance(expression, Call):
            uses[expression] += 1
            if uses[expression] == 1:
                pending.extend(expression.args)
    return uses


def _once_per_batch(evaluate: Evaluator) -> Evaluator:
    latest: tuple[Batch, Vector] | None = None

    def remembered(batch: Batch) -> Vector:
        nonlocal latest
        if latest is None or latest[0] is not batch:
            latest = (batch, evaluate(batch))
        return latest[1]

    return remembered
