"""The tables of pg_catalog whose rows never change, or that have none."""

from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.registry import Rows, empty_table, system_table
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA, USER


@system_table(
    "oid oid, datname text, datdba oid, encoding integer, datlocprovider char,"
    "datistemplate datallowconn boolean, dattablespace oid,"
    "datcollate datctype daticulocale text, datacl text[]"
)
def pg_database(objects: o.Objects) -> Rows:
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
    f"oid oid, rolname text, {_POWERS} boolean, rolconnlimit integer, rolvaliduntil timestamptz"
)
def pg_roles(objects: o.Objects) -> Rows:
    yield dict(dict.fromkeys(_POWERS.split(), True), oid=o.USER_OID, rolname=USER, rolconnlimit=-1)


@system_table("oid oid, spcname text, spcowner oid")
def pg_tablespace(objects: o.Objects) -> Rows:
    yield {"oid": o.TABLESPACE_OID, "spcname": "pg_default", "spcowner": o.USER_OID}


@system_table("oid oid, collname text, collnamespace oid")
def pg_collation(objects: o.Objects) -> Rows:
    yield {
        "oid": o.COLLATION_OID,
        "collname": "default",
        "collnamespace": o.schema_oid(SYSTEM_SCHEMA),
    }


empty_table("pg_auth_members", "roleid member grantor oid, admin_option boolean")
empty_table("pg_extension", "oid oid, extname text, extnamespace oid, extversion text")
empty_table("pg_opclass", "oid opcmethod oid, opcname text, opcdefault boolean")
empty_table(
    "pg_policy",
    "oid oid, polname text, polrelid oid, polcmd char, polpermissive boolean, polroles oid[],"
    "polqual polwithcheck text",
)
empty_table(
    "pg_proc",
    "oid oid, proname text, pronamespace oid, prokind char, prorettype oid,"
    "proargtypes proallargtypes oid[], proargmodes char[], proargnames text[]",
)
empty_table("pg_publication", "oid oid, pubname text, puballtables boolean")
empty_table("pg_publication_namespace", "oid pnpubid pnnspid oid")
empty_table("pg_publication_rel", "oid prpubid prrelid oid, prqual text, prattrs int2vector")
empty_table("pg_range", "rngtypid rngsubtype rngmultitypid oid")
empty_table("pg_rewrite", "oid oid, rulename text, ev_class oid")
empty_table(
    "pg_statistic_ext",
    "oid stxrelid oid, stxname text, stxnamespace oid, stxstattarget integer, stxkind char[]",
)
