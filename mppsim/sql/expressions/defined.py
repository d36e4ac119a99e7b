"""Calls that concern what users have defined: sequences, and functions that were skipped."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, BOOLEAN, INTEGER, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.casts import note_type
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.sql import objects
from mppsim.sql.expressions import calls
from mppsim.sql.names import written_name
from mppsim.sql.scope import Scope
from mppsim.sql.syntax import builtin_name, strings

_ARGUMENT_COUNTS = {"nextval": (1,), "currval": (1,), "setval": (2, 3), "lastval": (0,)}
_REGCLASS = SqlType(Kind.REGCLASS)
# Dumps have these, from the extensions uuid-ossp and pgcrypto, as the defaults of keys.
_RANDOM_UUIDS = ("uuid_generate_v4", "gen_random_uuid")


def bind_call(node: pg.FuncCall, scope: Scope) -> Expression:
    if (name := builtin_name(node.funcname)) in _ARGUMENT_COUNTS:
        return _sequence_call(name, node, scope)
    try:
        return calls.bind_call(node, scope)
    except SqlError as error:
        if error.state is not SqlState.UNDEFINED_FUNCTION or error.position:
            raise
        if scope.context.names.find_object("function", strings(node.funcname)):
            message = f"function {name} was skipped, and cannot be called"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message) from None
        if name.rpartition(".")[2] in _RANDOM_UUIDS and not node.args:
            return scope.context.call("gen_random_uuid")
        raise


def _sequence_call(name: str, node: pg.FuncCall, scope: Scope) -> Expression:
    context = scope.context
    if len(node.args) not in _ARGUMENT_COUNTS[name]:
        raise no_such_function(name, [scope.bind(arg) for arg in node.args])
    context.count_volatile_call()
    if name == "lastval":
        return Call("currval", (Constant(0, INTEGER),), BIGINT)
    pairs = zip(node.args[1:], (BIGINT, BOOLEAN), strict=False)
    rest = [context.require(scope.bind(arg), type, name) for arg, type in pairs]
    return Call(name, (_sequence_oid(node.args[0], scope), *rest), BIGINT)


def _sequence_oid(node: pg.Node, scope: Scope) -> Expression:
    """A name that is written out is found now, which is far quicker than through regclass."""
    context, literal = scope.context, node
    while literal.HasField("type_cast"):
        literal = literal.type_cast.arg
    if isinstance(name := scope.bind(literal), Constant) and isinstance(name.value, str):
        note_type(name, _REGCLASS)
        sequence = context.names.sequence(written_name(name.value))
        context.note_use(sequence.oid)
        return Constant(sequence.oid, INTEGER)
    return objects.as_oid(context.coerce(scope.bind(node), _REGCLASS, "explicit"), context.names)
