"""What is accepted only so that dumps restore. A name is kept if something may come to need it."""

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.objects import Named
from mppsim.plan.tables import Table, Trigger, View
from mppsim.sql.context import Context
from mppsim.sql.definitions.constraints import with_trigger
from mppsim.sql.definitions.draft import Draft, find_part, with_part_replaced
from mppsim.sql.definitions.drops import drop_dependents, drop_named, refuse_missing
from mppsim.sql.definitions.user_types import new_type
from mppsim.sql.skipped import FUNCTIONS, TABLES, WARNED_OF, Skipped
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.syntax import builtin_name, object_kind, relation_name

_BUILT_IN_EXTENSIONS = ("anser", "gp_inject_fault", "plpgsql")
_EXTENSION_TYPES = {
    "postgis": ("geometry", "geography"),
    **{name: (name,) for name in ("citext", "cube", "hstore", "ltree", "vector")},
}
_TRIGGER_EVENTS = {4: "INSERT", 16: "UPDATE", 8: "DELETE", 32: "TRUNCATE"}  # by their bits
# With these a dump restores its statistics, which here come from the rows, and its large objects.
_STATISTICS_CALLS = ("pg_restore_relation_stats", "pg_restore_attribute_stats")
_LARGE_OBJECT_CALLS = ("lo_create", "lo_open", "lowrite", "lo_close", "lo_unlink")


def bind_skipped(statement: Skipped, context: Context) -> Define | NoEffect:
    tag, verb, kind, parts, is_optional = statement
    draft, name = Draft(context), relation_name(parts or [""])
    if verb == "create" and kind in FUNCTIONS:
        schema = context.names.creation_schema(name)
        if not context.names.find_object("function", [schema, name.relname]):
            draft.put(draft.new_object(Named, schema, name.relname))
    elif verb == "drop" and kind in FUNCTIONS:  # one name stands for all its overloads
        drop_named("function", parts, draft)
    elif verb == "create" and kind in TABLES and not (is_optional and context.names.find(name)):
        schema, refusal = context.names.creation_schema(name), "it was skipped"
        draft.put(View(draft.new_oid(), schema, name.relname, (), "", (), (), (), kind, refusal))
    elif verb == "drop" and kind in TABLES:
        found = context.names.find(name)  # Greenplum 7 has both words for an external table
        if not drop_named(found.kind if found and found.kind in TABLES else kind, parts, draft):
            refuse_missing(kind, parts, is_optional, context)
        drop_dependents(draft, cascades=False)
    if kind == "database" and verb in ("create", "drop"):
        if not context.is_restoring:
            raise unsupported(tag)
        context.warn(
            f"{tag} is skipped: every name of a database stands for this cluster's only one"
        )
    elif verb == "create" and kind in WARNED_OF:
        context.warn(f"{kind} {'.'.join(parts)} is skipped".replace("cast (", "a cast"))
    else:
        context.notify_no_effect(tag)
    return draft.statement(tag)


def bind_change_owner(node: pg.AlterOwnerStmt, context: Context) -> NoEffect:
    context.notify_no_effect("OWNER TO")
    return NoEffect(f"ALTER {object_kind(node.object_type).upper()}")


def bind_create_extension(node: pg.CreateExtensionStmt, context: Context) -> Define | NoEffect:
    tag, name, draft = "CREATE EXTENSION", node.extname, Draft(context)
    if name in _BUILT_IN_EXTENSIONS or (node.if_not_exists and context.names.find_extension(name)):
        return NoEffect(tag)
    if context.names.find_extension(name):
        raise SqlError(SqlState.DUPLICATE_OBJECT, f'extension "{name}" already exists')
    extension = draft.put(Named(draft.new_oid(), "", name, kind="extension"))
    given = (item.def_elem for item in node.options)
    schema = next((option.arg.string.sval for option in given if option.defname == "schema"), "")
    for type in _EXTENSION_TYPES.get(name, ()):
        draft.put(replace(new_type(relation_name([schema, type]), draft), extension=extension.oid))
    context.warn(f"extension {name} is skipped")
    return draft.statement(tag)


def bind_create_trigger(node: pg.CreateTrigStmt | pg.RuleStmt, context: Context) -> Define:
    if isinstance(node, pg.RuleStmt):
        trigger = Trigger(
            node.rulename, "rule", (pg.CmdType.Name(node.event).removeprefix("CMD_"),)
        )
    else:
        events = tuple(event for bit, event in _TRIGGER_EVENTS.items() if node.events & bit)
        trigger = Trigger(node.trigname, "trigger", events)
    draft = Draft(context)
    if "SELECT" in trigger.events:
        raise unsupported("a rule ON SELECT")
    if isinstance(context.names.relation(node.relation), Table):
        table = context.names.user_table(node.relation)
        if node.replace and (old := find_part(table, trigger.kind, trigger.name)):
            table = with_part_replaced(table, old, None)
        draft.put(with_trigger(table, trigger, draft))
    else:  # a view's rows cannot be changed anyway
        context.warn(f'{trigger.kind} "{trigger.name}" is skipped')
    return draft.statement(f"CREATE {trigger.kind.upper()}")


def skipped_call(node: pg.SelectStmt, context: Context) -> NoEffect | None:
    """A query of a dump's that only calls one of PostgreSQL's functions for restoring."""
    if not (context.is_restoring and node.target_list):
        return None
    call = node.target_list[0].res_target.val.func_call
    for item in node.from_clause:
        for function in item.range_function.functions:
            call = function.list.items[0].func_call
    name = builtin_name(call.funcname)
    if name == "lo_create":
        context.warn(
            f"large object {call.args[0].a_const.sval.sval if call.args else ''} is skipped"
        )
    elif name not in _STATISTICS_CALLS + _LARGE_OBJECT_CALLS:
        return None
    context.notify_no_effect(name)
    return NoEffect("SELECT 0")
