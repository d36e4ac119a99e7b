"""The tables of pg_catalog that say what the database holds, with the columns that clients read."""

from mppsim.columns.types import Kind
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.answers import view_definitions
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import describe_type, type_oid
from mppsim.plan.tables import TEMPORARY_SCHEMA, Policy, Table, View
from mppsim.sql.names import USER


@system_table("oid oid, nspname text, nspowner oid, nspacl text[]")
def pg_namespace(seen: Viewpoint) -> Rows:
    for name in o.schemas(seen.database):
        yield {"oid": o.schema_oid(name), "nspname": name, "nspowner": o.USER_OID}


@system_table(
    "oid oid, relname text, relnamespace reltype reloftype relowner relam reltablespace oid,"
    "relpages integer, reltuples real, reltoastrelid oid, relhasindex relisshared boolean,"
    "relpersistence relkind char, relnatts relchecks smallint, relhasrules relhastriggers "
    "relhassubclass relrowsecurity relforcerowsecurity boolean, relreplident char,"
    "relispartition boolean, relacl reloptions text[], relpartbound text"
)
def pg_class(seen: Viewpoint) -> Rows:
    for relation in o.relations(seen):
        row = _class(relation.oid, relation.schema, relation.name, len(relation.columns))
        entry = seen.database.entries.get(relation.oid)
        if isinstance(relation, View):
            yield dict(row, relkind="v", relreplident="n")
        else:
            yield dict(
                row,
                relkind="r",
                relam=o.HEAP_OID,
                reltuples=entry.rows if entry else -1,
                relhasindex=bool(relation.unique_keys),
                reloptions=_options(relation),
            )
    for oid, table, key in o.keys(seen):
        row = _class(oid, table.schema, key.name, len(key.columns))
        yield dict(row, relkind="i", relam=o.BTREE_OID, relreplident="n")


def _options(table: Table) -> str | None:
    options = [f"target_rows={table.target_rows}"] * (table.target_rows is not None)
    options += ["stand_in=true"] * table.stand_in
    return f"{{{','.join(options)}}}" if options else None


def _class(oid: int, schema: str, name: str, columns: int) -> Row:
    return {
        "oid": oid,
        "relname": name,
        "relnamespace": o.schema_oid(schema),
        "relowner": o.USER_OID,
        "reltuples": -1,
        "relpersistence": "t" if schema == TEMPORARY_SCHEMA else "p",
        "relnatts": columns,
        "relreplident": "d",
    }


@system_table(
    "attrelid oid, attname text, atttypid oid, attstattarget integer, attlen attnum smallint,"
    "attndims atttypmod integer, attstorage attcompression char, attnotnull atthasdef boolean,"
    "attidentity attgenerated char, attisdropped boolean, attcollation oid, attacl text[]"
)
def pg_attribute(seen: Viewpoint) -> Rows:
    owners = [(r.oid, list(r.columns)) for r in o.relations(seen)]
    for oid, table, key in o.keys(seen):
        owners.append((oid, [table.columns[position] for position in key.columns]))
    for oid, columns in owners:
        for number, column in enumerate(columns, 1):
            _, size, modifier = describe_type(column.type)
            yield {
                "attrelid": oid,
                "attname": column.name,
                "atttypid": type_oid(column.type),
                "attstattarget": -1,
                "attlen": size,
                "attnum": number,
                "atttypmod": modifier,
                "attstorage": "p" if size > 0 else "m" if column.type.kind is Kind.NUMERIC else "x",
                "attcompression": "",
                "attnotnull": column.not_null,
                "atthasdef": column.default is not None,
                "attidentity": "",
                "attgenerated": "",
                "attcollation": o.collation(column.type),
            }


@system_table("adrelid oid, adnum smallint, adbin text")
def pg_attrdef(seen: Viewpoint) -> Rows:
    for table in o.user_tables(seen):
        for number, column in enumerate(table.columns, 1):
            if column.default is not None:
                yield {"adrelid": table.oid, "adnum": number, "adbin": o.default_text(column)}


@system_table(
    "indexrelid indrelid oid, indnatts indnkeyatts smallint, indisunique indnullsnotdistinct "
    "indisprimary indisexclusion indimmediate indisclustered indisvalid indisready indisreplident "
    "boolean, indkey indcollation indclass indoption int2vector, indexprs indpred text"
)
def pg_index(seen: Viewpoint) -> Rows:
    for oid, table, key in o.keys(seen):
        yield dict(
            dict.fromkeys(("indisunique", "indimmediate", "indisvalid", "indisready"), True),
            **dict.fromkeys(
                ("indcollation", "indclass", "indoption"), " ".join("0" * len(key.columns))
            ),
            indexrelid=oid,
            indrelid=table.oid,
            indnatts=len(key.columns),
            indnkeyatts=len(key.columns),
            indisprimary=key.primary,
            indkey=o.column_numbers(key.columns),
        )


@system_table(
    "oid oid, conname text, connamespace oid, contype char, condeferrable condeferred "
    "convalidated boolean, conrelid contypid conindid conparentid confrelid oid,"
    "confupdtype confdeltype char, conkey confkey smallint[]"
)
def pg_constraint(seen: Viewpoint) -> Rows:
    for oid, table, key in o.keys(seen):
        yield {
            "oid": oid,
            "conname": key.name,
            "connamespace": o.schema_oid(table.schema),
            "contype": "p" if key.primary else "u",
            "convalidated": True,
            "conrelid": table.oid,
            "conindid": oid,
            "conkey": "{" + o.column_numbers(key.columns, ",") + "}",
        }


@system_table("localoid oid, policytype char, numsegments integer, distkey int2vector")
def gp_distribution_policy(seen: Viewpoint) -> Rows:
    for table in o.user_tables(seen):
        yield {
            "localoid": table.oid,
            "policytype": "r" if table.distribution.policy is Policy.REPLICATED else "p",
            "numsegments": seen.cluster.shape.segments,
            "distkey": o.column_numbers(table.distribution.columns),
        }


@system_table("schemaname tablename tableowner tablespace text, hasindexes boolean")
def pg_tables(seen: Viewpoint) -> Rows:
    for table in o.relations(seen):
        if isinstance(table, Table):
            names = {"schemaname": table.schema, "tablename": table.name, "tableowner": USER}
            yield dict(names, hasindexes=bool(table.unique_keys))


@system_table("schemaname viewname viewowner definition text")
def pg_views(seen: Viewpoint) -> Rows:
    texts = view_definitions(seen)
    for view in o.relations(seen):
        if isinstance(view, View):
            yield {
                "schemaname": view.schema,
                "viewname": view.name,
                "viewowner": USER,
                "definition": texts[view.oid],
            }
