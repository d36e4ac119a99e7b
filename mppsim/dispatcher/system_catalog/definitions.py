"""The tables of pg_catalog that say what the database holds, with the columns that clients read."""

from collections.abc import Iterable, Iterator

from mppsim.columns.types import TEXT, Kind
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog import parts
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.dispatcher.system_catalog.types import Types
from mppsim.pgwire.oids import describe_type, type_oid
from mppsim.plan.objects import Check
from mppsim.plan.tables import (
    TEMPORARY_SCHEMA,
    ForeignKey,
    Policy,
    Relation,
    Table,
    TableColumn,
    View,
)
from mppsim.sql.names import USER
from mppsim.values.identifiers import qualified

_IDENTITIES = {None: "", "ALWAYS": "a", "BY DEFAULT": "d"}


@system_table("oid oid, nspname text, nspowner oid, nspacl text[]")
def pg_namespace(objects: o.Objects) -> Rows:
    for name in objects.schemas:
        yield {"oid": o.schema_oid(name), "nspname": name, "nspowner": o.USER_OID}


@system_table(
    "oid oid, relname text, relnamespace reltype reloftype relowner relam reltablespace oid,"
    "relpages integer, reltuples real, reltoastrelid oid, relhasindex relisshared boolean,"
    "relpersistence relkind char, relnatts relchecks smallint, relhasrules relhastriggers "
    "relhassubclass relrowsecurity relforcerowsecurity relispopulated boolean, relreplident char,"
    "relispartition boolean, relacl reloptions text[], relpartbound text"
)
def pg_class(objects: o.Objects) -> Rows:
    referenced = {key.table for table in objects.tables for key in table.foreign_keys}
    for relation in objects.relations:
        row = _class(relation.oid, objects, kind_letter(relation), len(relation.columns))
        yield (
            row
            if isinstance(relation, View)
            else dict(row, **_table(relation, objects, referenced))
        )
    for index in objects.indexes:
        kind = "I" if index.table.partitioning else "i"
        row = _class(index.oid, objects, kind, len(index.elements))
        yield dict(row, relam=o.method_oid(index.method))
    for sequence in objects.sequences:
        yield _class(sequence.oid, objects, "S", 0)


def kind_letter(relation: Relation) -> str:
    if isinstance(relation, View):
        return "v"
    return "m" if relation.query else "p" if relation.partitioning else "r"


def _class(oid: int, objects: o.Objects, kind: str, columns: int) -> Row:
    schema, name = objects.names[oid]
    return {
        "oid": oid,
        "relname": name,
        "relnamespace": o.schema_oid(schema),
        "relowner": o.USER_OID,
        "reltuples": -1,
        "relpersistence": "t" if schema == TEMPORARY_SCHEMA else "p",
        "relkind": kind,
        "relnatts": columns,
        "relispopulated": True,
        "relreplident": "n",
    }


def _table(table: Table, objects: o.Objects, referenced: set[int]) -> Row:
    database = objects.seen.database
    options = [f"target_rows={table.target_rows}"] * (table.target_rows is not None)
    options += ["stand_in=true"] * table.stand_in
    return {
        "relam": 0 if table.partitioning or table.schema in objects.seen.attached else o.HEAP_OID,
        "reltuples": database.contents(table.oid).rows if table.oid in database.entries else -1,
        "relhasindex": bool(table.unique_keys or table.indexes),
        "relchecks": len(table.checks),
        # PostgreSQL enforces foreign keys by triggers, so psql looks for them only if this is set.
        "relhastriggers": bool(table.triggers or table.foreign_keys or table.oid in referenced),
        "relhassubclass": bool(objects.definitions.children(table)),
        "relispopulated": table.is_populated,
        "relreplident": "d",
        "relispartition": table.parent is not None,
        "reloptions": _array(options),
        "relpartbound": str(table.bound) if table.bound else None,
    }


def _array(items: Iterable[object]) -> str | None:
    """Of items that need no quotes; NULL if there are none."""
    listed = ",".join(map(str, items))
    return f"{{{listed}}}" if listed else None


@system_table(
    "attrelid oid, attname text, atttypid oid, attstattarget integer, attlen attnum smallint,"
    "attndims atttypmod integer, attstorage attcompression char, attnotnull atthasdef boolean,"
    "attidentity attgenerated char, attisdropped boolean, attcollation oid, attacl text[]"
)
def pg_attribute(objects: o.Objects) -> Rows:
    owners = [(each.oid, parts.declared_columns(each)) for each in objects.relations]
    owners += [(index.oid, list(_index_columns(index))) for index in objects.indexes]
    types = Types(objects)
    for oid, columns in owners:
        for number, column in enumerate(columns, 1):
            type, is_numeric = types.of(column), column.type.kind is Kind.NUMERIC
            yield {
                "attrelid": oid,
                "attname": column.name,
                "atttypid": type.oid,
                "attstattarget": -1,
                "attlen": type.size,
                "attnum": number,
                "attndims": int(bool(type.element)),
                "atttypmod": -1 if column.domain else describe_type(column.type)[2],
                "attstorage": "p" if type.size > 0 else "m" if is_numeric else "x",
                "attcompression": "",
                "attnotnull": column.not_null,
                "atthasdef": _expression(column) is not None,
                "attidentity": _IDENTITIES[column.identity],
                "attgenerated": "s" if column.generated else "",
                "attcollation": o.collation(column.type),
            }


def _index_columns(index: parts.Index) -> Iterator[TableColumn]:
    """The type of an expression is not kept."""
    for position in index.positions:
        column = TableColumn("expr", TEXT) if position is None else index.table.columns[position]
        yield TableColumn(column.name, column.type, domain=column.domain)


def _expression(column: TableColumn) -> str | None:
    return None if column.identity else column.generated or column.default


@system_table("adrelid oid, adnum smallint, adbin text")
def pg_attrdef(objects: o.Objects) -> Rows:
    types = Types(objects)
    for table in objects.tables:
        for number, column in enumerate(parts.declared_columns(table), 1):
            if (sql := _expression(column)) is not None:
                text = types.default_text(sql, types.of(column))
                yield {"adrelid": table.oid, "adnum": number, "adbin": text}


@system_table(
    "indexrelid indrelid oid, indnatts indnkeyatts smallint, indisunique indnullsnotdistinct "
    "indisprimary indisexclusion indimmediate indisclustered indisvalid indisready indisreplident "
    "boolean, indkey indcollation indclass indoption int2vector, indexprs indpred text"
)
def pg_index(objects: o.Objects) -> Rows:
    for index in objects.indexes:
        table, key, positions = index.table, index.key, index.positions
        numbers = [0 if at is None else table.declared_positions.index(at) + 1 for at in positions]
        expressions = [text for text, n in zip(index.elements, numbers, strict=True) if not n]
        zeros = " ".join("0" * len(numbers))
        yield dict(
            dict.fromkeys(("indimmediate", "indisvalid", "indisready"), True),
            **dict.fromkeys(("indcollation", "indclass", "indoption"), zeros),
            indexrelid=index.oid,
            indrelid=table.oid,
            indnatts=len(numbers),
            indnkeyatts=len(numbers),
            indisunique=key is not None,
            indnullsnotdistinct=key is not None and not key.nulls_are_distinct,
            indisprimary=key is not None and key.primary,
            indkey=" ".join(map(str, numbers)),
            indexprs=", ".join(expressions) or None,
            indpred=index.where,
        )


@system_table(
    "oid oid, conname text, connamespace oid, contype char, condeferrable condeferred "
    "convalidated boolean, conrelid contypid conindid conparentid confrelid oid,"
    "confupdtype confdeltype confmatchtype char, connoinherit boolean, conkey confkey smallint[],"
    "conbin text"
)
def pg_constraint(objects: o.Objects) -> Rows:
    for constraint in objects.constraints:
        oid, owner, part = constraint
        row: Row = {
            "oid": oid,
            "conname": part.name,
            "connamespace": o.schema_oid(owner.schema),
            "contype": constraint.letter,
            "convalidated": part.is_valid if isinstance(part, Check) else True,
            "connoinherit": not (isinstance(part, Check) and part.is_inherited),
            **dict.fromkeys(("confupdtype", "confdeltype", "confmatchtype"), " "),
        }
        if isinstance(owner, Table):
            numbers = parts.column_numbers(owner, constraint.columns)
            row = dict(row, conrelid=owner.oid, conkey=_array(numbers))
        else:
            row = dict(row, contypid=owner.oid)
        if isinstance(part, ForeignKey):
            yield dict(row, **_reference(part, objects.definitions.get(part.table, Table)))
        else:
            yield dict(row, conbin=part.sql) if isinstance(part, Check) else dict(row, conindid=oid)


def _reference(key: ForeignKey, table: Table) -> Row:
    index = parts.referenced_key(key, table)
    return {
        "conindid": index.oid if index else 0,
        "confrelid": table.oid,
        "confupdtype": key.on_update,
        "confdeltype": key.on_delete,
        "confmatchtype": "s",
        "confkey": _array(parts.column_numbers(table, key.referenced)),
    }


@system_table("oid tgrelid tgparentid oid, tgname text, tgenabled char, tgisinternal boolean")
def pg_trigger(objects: o.Objects) -> Rows:
    for table in objects.tables:
        for oid, trigger in parts.triggers_of(table):
            state = "O" if trigger.is_enabled else "D"
            yield {"oid": oid, "tgrelid": table.oid, "tgname": trigger.name, "tgenabled": state}


@system_table("inhrelid inhparent oid, inhseqno integer, inhdetachpending boolean")
def pg_inherits(objects: o.Objects) -> Rows:
    for table in objects.tables:
        for number, parent in enumerate([table.parent] if table.parent else table.inherits, 1):
            yield {"inhrelid": table.oid, "inhparent": parent, "inhseqno": number}


@system_table("partrelid oid, partstrat char, partnatts smallint")
def pg_partitioned_table(objects: o.Objects) -> Rows:
    for table in objects.tables:
        if by := table.partitioning:
            letter = by.strategy[0].lower()
            yield {"partrelid": table.oid, "partstrat": letter, "partnatts": len(by.keys)}


@system_table(
    "seqrelid seqtypid oid, seqstart seqincrement seqmax seqmin seqcache bigint, seqcycle boolean"
)
def pg_sequence(objects: o.Objects) -> Rows:
    for sequence in objects.sequences:
        yield {
            "seqrelid": sequence.oid,
            "seqtypid": type_oid(sequence.type),
            "seqstart": sequence.start,
            "seqincrement": sequence.increment,
            "seqmax": sequence.maximum,
            "seqmin": sequence.minimum,
            "seqcache": 1,
            "seqcycle": sequence.cycles,
        }


@system_table(
    "classid objid oid, objsubid integer, refclassid refobjid oid, refobjsubid integer,deptype char"
)
def pg_depend(objects: o.Objects) -> Rows:
    """Only which column owns a sequence."""
    classes = dict.fromkeys(("classid", "refclassid"), o.catalog_oid("pg_class"))
    for table in objects.tables:
        for number, column in enumerate(parts.declared_columns(table), 1):
            if column.sequence:
                owner = dict(classes, objid=column.sequence, refobjid=table.oid, refobjsubid=number)
                yield dict(owner, deptype="i" if column.identity else "a")


@system_table("oid oid, amname text, amtype char")
def pg_am(objects: o.Objects) -> Rows:
    yield {
        "oid": o.HEAP_OID,
        "amname": objects.seen.settings.default_table_access_method,
        "amtype": "t",
    }
    for name in dict.fromkeys([*o.INDEX_METHODS, *(it.method for it in objects.indexes)]):
        yield {"oid": o.method_oid(name), "amname": name, "amtype": "i"}


@system_table("localoid oid, policytype char, numsegments integer, distkey int2vector")
def gp_distribution_policy(objects: o.Objects) -> Rows:
    for table in objects.tables:
        names = [table.columns[at].name for at in table.distribution.columns]
        yield {
            "localoid": table.oid,
            "policytype": "r" if table.distribution.policy is Policy.REPLICATED else "p",
            "numsegments": objects.seen.cluster.topology.segments,
            "distkey": " ".join(map(str, parts.column_numbers(table, names))),
        }


@system_table("schemaname tablename tableowner tablespace text, hasindexes boolean")
def pg_tables(objects: o.Objects) -> Rows:
    for table in objects.relations:
        if isinstance(table, Table) and table.query is None:
            names = {"schemaname": table.schema, "tablename": table.name, "tableowner": USER}
            yield dict(names, hasindexes=bool(table.unique_keys or table.indexes))


@system_table("schemaname viewname viewowner definition text")
def pg_views(objects: o.Objects) -> Rows:
    return _views(objects, "v", "view")


@system_table("schemaname matviewname matviewowner definition text")
def pg_matviews(objects: o.Objects) -> Rows:
    return _views(objects, "m", "matview")


def _views(objects: o.Objects, letter: str, prefix: str) -> Rows:
    texts = objects.view_definitions()
    for view in objects.own:
        if kind_letter(view) == letter:
            names = {"schemaname": view.schema, f"{prefix}name": view.name, f"{prefix}owner": USER}
            yield dict(names, definition=texts[view.oid])


@system_table("schemaname tablename indexname tablespace indexdef text")
def pg_indexes(objects: o.Objects) -> Rows:
    for index in objects.indexes:
        names = {"schemaname": index.schema, "tablename": index.table.name, "indexname": index.name}
        yield dict(names, indexdef=index.definition(qualified(index.schema, index.table.name)))
