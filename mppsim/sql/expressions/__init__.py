"""Binding of scalar expressions: one function for each kind of syntax node.

`Scope.bind` looks a node's kind up in `BINDERS`. What an expression cannot compute from its row
alone (a subquery, an aggregate, a window function, a series) becomes a column, and the node that
is to compute it is left with the scope or its level.
"""

from collections.abc import Callable
from typing import Any

from mppsim.plan.expressions import Expression
from mppsim.sql.expressions import (
    aggregates,
    arrays,
    conditionals,
    defined,
    operators,
    records,
    subqueries,
    terms,
)

BINDERS: dict[str, Callable[[Any, Any], Expression]] = {
    "column_ref": terms.bind_column,
    "a_const": terms.bind_constant,
    "param_ref": terms.bind_parameter,
    "type_cast": terms.bind_cast,
    "collate_clause": terms.bind_collation,
    "sqlvalue_function": terms.bind_value_keyword,
    "set_to_default": terms.refuse_default,
    "a_array_expr": arrays.bind_constructor,
    "a_indirection": records.bind_indirection,
    "a_expr": operators.bind_operator,
    "null_test": operators.bind_null_test,
    "boolean_test": operators.bind_boolean_test,
    "bool_expr": conditionals.bind_logic,
    "case_expr": conditionals.bind_case,
    "coalesce_expr": conditionals.bind_coalesce,
    "min_max_expr": conditionals.bind_extreme,
    "func_call": defined.bind_call,
    "grouping_func": aggregates.bind_grouping,
    "sub_link": subqueries.bind_subquery,
}
