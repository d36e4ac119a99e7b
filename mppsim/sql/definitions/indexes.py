"""CREATE INDEX. Only its definition is kept, but a unique one is also enforced."""

from postgast import pg_query_pb2 as pg

from mppsim.plan.tables import Index, Table, UniqueKey, View
from mppsim.sql.context import Context
from mppsim.sql.definitions.constraints import key_name, row_sql, with_key
from mppsim.sql.definitions.draft import Draft, Part, find_part, with_part
from mppsim.sql.names import column_position
from mppsim.sql.row_expressions import expression_sql
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.syntax import kind_of
from mppsim.values.identifiers import qualified

_TAG = "CREATE INDEX"


def find_index(name: pg.RangeVar, context: Context) -> tuple[Table, Part] | None:
    for schema in context.names.schemas_for(name.schemaname):
        for table in context.definitions.tables:
            has_indexes = table.schema == schema and (table.indexes or table.unique_keys)
            part = find_part(table, "index", name.relname) if has_indexes else None
            if part and context.names.catalog.relation(schema, table.name) is table:
                return table, part
    return None


def bind_create_index(node: pg.IndexStmt, context: Context) -> Define | NoEffect:
    relation = context.names.relation(node.relation)
    if isinstance(relation, View) and relation.refusal:
        return NoEffect(_TAG)
    table, draft = context.names.user_table(node.relation), Draft(context)
    elements = [item.index_elem for item in node.index_params]
    positions = tuple(dict.fromkeys(column_position(table, e.name) for e in elements if e.name))
    name = node.idxname or key_name(table, positions, "idx" if positions else "expr_idx")
    if node.if_not_exists and find_part(table, "index", name):
        return context.skipping(_TAG, f'relation "{name}" already exists')
    where = node.where_clause if kind_of(node.where_clause) else None
    if node.unique:
        effect = f'unique index "{name}" refuses new rows, except those of a dump'
        key = UniqueKey(
            name,
            positions,
            expressions=tuple(
                row_sql(table, e.expr, draft, effect) for e in elements if not e.name
            ),
            where=where and row_sql(table, where, draft, effect, "WHERE"),
            nulls_are_distinct=not node.nulls_not_distinct,
            is_constraint=False,
        )
        draft.put(with_key(table, key, draft))
    else:
        context.notify_no_effect(_TAG)
        texts = tuple(qualified(e.name) if e.name else expression_sql(e.expr) for e in elements)
        index = Index(name, node.access_method, texts, where and expression_sql(where))
        draft.put(with_part(table, index))
    return draft.statement(_TAG)
