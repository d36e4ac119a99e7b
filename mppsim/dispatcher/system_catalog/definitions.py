"""The tables of pg_catalog that say what the database holds, with the columns that clients read."""

from mppsim.columns.types import ARRAY_KINDS, Kind, SqlType
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.answers import view_definitions
from mppsim.dispatcher.system_catalog.registry import Row, Rows, empty_table, system_table
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import TYPES, describe_type
from mppsim.plan.tables import TEMPORARY_SCHEMA, Policy, Table, View
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA, USER

_COLLATABLE = (Kind.TEXT, Kind.VARCHAR, Kind.CHAR)


@system_table("oid integer, nspname text, nspowner integer, nspacl text[]")
def pg_namespace(seen: Viewpoint) -> Rows:
    for name in o.schemas(seen.database):
        yield {"oid": o.schema_oid(name), "nspname": name, "nspowner": o.USER_OID}


@system_table(
    "oid integer, relname text, relnamespace reloftype relowner relam reltablespace integer,"
    "reltuples real, reltoastrelid integer, relhasindex relisshared boolean,"
    "relpersistence relkind text, relnatts relchecks smallint, relhasrules relhastriggers "
    "relhassubclass relrowsecurity relforcerowsecurity boolean, relreplident text,"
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
    "attrelid integer, attname text, atttypid attstattarget integer, attlen attnum smallint,"
    "attndims atttypmod integer, attstorage attcompression text, attnotnull atthasdef boolean,"
    "attidentity attgenerated text, attisdropped boolean, attcollation integer, attacl text[]"
)
def pg_attribute(seen: Viewpoint) -> Rows:
    owners = [(r.oid, list(r.columns)) for r in o.relations(seen)]
    for oid, table, key in o.keys(seen):
        owners.append((oid, [table.columns[position] for position in key.columns]))
    for oid, columns in owners:
        for number, column in enumerate(columns, 1):
            type_oid, size, modifier = describe_type(column.type)
            yield {
                "attrelid": oid,
                "attname": column.name,
                "atttypid": type_oid,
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
                "attcollation": _collation(column.type.kind),
            }


def _collation(kind: Kind) -> int:
    return o.COLLATION_OID if kind in _COLLATABLE else 0


@system_table("adrelid integer, adnum smallint, adbin text")
def pg_attrdef(seen: Viewpoint) -> Rows:
    for table in o.user_tables(seen):
        for number, column in enumerate(table.columns, 1):
            if column.default is not None:
                yield {"adrelid": table.oid, "adnum": number, "adbin": o.default_text(column)}


@system_table(
    "oid integer, typname text, typnamespace typowner integer, typlen smallint,"
    "typtype typdelim text, typrelid typelem typarray integer, typnotnull boolean,"
    "typbasetype typtypmod typcollation integer, typdefault text"
)
def pg_type(seen: Viewpoint) -> Rows:
    for kind, type in TYPES.items():
        yield {
            "oid": type.oid,
            "typname": type.name,
            "typnamespace": o.schema_oid(SYSTEM_SCHEMA),
            "typowner": o.USER_OID,
            "typlen": type.size,
            "typtype": "b",
            "typdelim": ",",
            "typelem": TYPES[SqlType(kind).element.kind].oid if SqlType(kind).is_array else 0,
            "typarray": TYPES[ARRAY_KINDS[kind]].oid if kind in ARRAY_KINDS else 0,
            "typtypmod": -1,
            "typcollation": _collation(kind),
        }


@system_table(
    "indexrelid indrelid integer, indnatts indnkeyatts smallint, indisunique indnullsnotdistinct "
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
    "oid integer, conname text, connamespace integer, contype text, condeferrable condeferred "
    "convalidated boolean, conrelid contypid conindid conparentid confrelid integer,"
    "conkey confkey smallint[]"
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


@system_table("localoid integer, policytype text, numsegments integer, distkey int2vector")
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


@system_table(
    "oid integer, datname text, datdba encoding integer, datlocprovider text,"
    "datistemplate datallowconn boolean, dattablespace integer,"
    "datcollate datctype daticulocale text, datacl text[]"
)
def pg_database(seen: Viewpoint) -> Rows:
    yield {
        "oid": o.DATABASE_OID,
        "datname": DATABASE,
        "datdba": o.USER_OID,
        "encoding": o.UTF8,
        "datlocprovider": "c",
        "datallowconn": True,
        "dattablespace": o.TABLESPACE_OID,
        "datcollate": "C",
        "datctype": "C",
    }


_POWERS = "rolsuper rolinherit rolcreaterole rolcreatedb rolcanlogin rolreplication rolbypassrls"


@system_table(
    f"oid integer, rolname text, {_POWERS} boolean, rolconnlimit integer, rolvaliduntil timestamptz"
)
def pg_roles(seen: Viewpoint) -> Rows:
    yield dict(dict.fromkeys(_POWERS.split(), True), oid=o.USER_OID, rolname=USER, rolconnlimit=-1)


@system_table("oid integer, amname amtype text")
def pg_am(seen: Viewpoint) -> Rows:
    yield {
        "oid": o.HEAP_OID,
        "amname": seen.settings.default_table_access_method,
        "amtype": "t",
    }
    yield {"oid": o.BTREE_OID, "amname": "btree", "amtype": "i"}


@system_table("oid integer, spcname text, spcowner integer")
def pg_tablespace(seen: Viewpoint) -> Rows:
    yield {"oid": o.TABLESPACE_OID, "spcname": "pg_default", "spcowner": o.USER_OID}


@system_table("oid integer, collname text, collnamespace integer")
def pg_collation(seen: Viewpoint) -> Rows:
    yield {
        "oid": o.COLLATION_OID,
        "collname": "default",
        "collnamespace": o.schema_oid(SYSTEM_SCHEMA),
    }


empty_table("pg_auth_members", "roleid member grantor integer, admin_option boolean")
empty_table("pg_description", "objoid classoid objsubid integer, description text")
empty_table("pg_enum", "oid enumtypid integer, enumsortorder real, enumlabel text")
empty_table("pg_inherits", "inhrelid inhparent inhseqno integer, inhdetachpending boolean")
empty_table("pg_opclass", "oid opcmethod integer, opcname text, opcdefault boolean")
empty_table(
    "pg_policy",
    "oid integer, polname text, polrelid integer, polcmd text, polpermissive boolean,"
    "polroles integer[], polqual polwithcheck text",
)
empty_table("pg_proc", "oid integer, proname text, pronamespace integer, prokind text")
empty_table("pg_publication", "oid integer, pubname text, puballtables boolean")
empty_table("pg_publication_namespace", "oid pnpubid pnnspid integer")
empty_table("pg_publication_rel", "oid prpubid prrelid integer, prqual text, prattrs int2vector")
empty_table("pg_rewrite", "oid integer, rulename text, ev_class integer")
empty_table(
    "pg_sequence",
    "seqrelid seqtypid integer, seqstart seqincrement seqmax seqmin seqcache bigint,"
    "seqcycle boolean",
)
empty_table(
    "pg_statistic_ext",
    "oid stxrelid integer, stxname text, stxnamespace stxstattarget integer, stxkind text[]",
)
