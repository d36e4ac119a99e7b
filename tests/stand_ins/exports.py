"""A PostgreSQL's statistics, written in the forms of Greenplum's tools and of PostgreSQL 18."""

_SLOTS = range(1, 6)
_COUNTS = """
    SELECT nspname, relname, relpages, reltuples FROM pg_class
    JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'mall' ORDER BY relname"""
_PG_STATISTIC = f"""
    SELECT relname, attname, typname, staattnum, stainherit, stanullfrac, stawidth, stadistinct,
           ARRAY[{", ".join(f"stakind{n}" for n in _SLOTS)}],
           {", ".join(f"stanumbers{n}, stavalues{n}::text" for n in _SLOTS)}
    FROM pg_statistic JOIN pg_class c ON c.oid = starelid
    JOIN pg_attribute ON (attrelid, attnum) = (starelid, staattnum)
    JOIN pg_type t ON t.oid = atttypid
    WHERE relnamespace = 'mall'::regnamespace ORDER BY relname, staattnum"""
_PG_STATS_TYPES = {
    "schemaname": "",
    "tablename": "",
    "attname": "",
    "inherited": "::boolean",
    "null_frac": "::real",
    "avg_width": "::integer",
    "n_distinct": "::real",
    "most_common_vals": "::text",
    "most_common_freqs": "::real[]",
    "histogram_bounds": "::text",
    "correlation": "::real",
}


def _quoted(text):
    return "'" + text.replace("'", "''") + "'"


def greenplum(postgres, values):
    """What follows the schema in minirepro and gpsd, with 31 or 26 `values` in a row."""
    parts = ["set allow_system_table_mods=true;"]
    for schema, table, pages, rows in postgres.execute(_COUNTS):
        parts.append(
            f"-- Table: {table}\nUPDATE pg_class\nSET\n\trelpages = {pages}::int,\n"
            f"\treltuples = {rows}::real\nWHERE relname = '{table}' AND relnamespace ="
            f" (SELECT oid FROM pg_namespace WHERE nspname = '{schema}');"
        )
    for table, column, type, *row in postgres.execute(_PG_STATISTIC):
        fixed = zip(row, ("smallint", "boolean", "real", "integer", "real"), strict=False)
        # A kind may be in any slot, so these are in reverse.
        kinds, numbers, arrays = row[5][::-1], row[6::2][::-1], row[7::2][::-1]
        items = [f"'mall.{table}'::regclass", *(f"{value}::{cast}" for value, cast in fixed)]
        items += [f"{kind}::smallint" for kind in kinds] + ["0::oid"] * (values - 21)
        for each in numbers:
            items.append(f"'{{{str(each)[1:-1]}}}'::real[]" if each else "NULL::real[]")
        for each in arrays:
            literal = "E" + _quoted(each.replace("\\", "\\\\")) if each else "NULL"
            items.append(f"{literal}::{type}[]")
        parts.append(
            f"--\n-- Table: {table}, Attribute: {column}\n--\n"
            "INSERT INTO pg_statistic VALUES (\n\t" + ",\n\t".join(items) + ");"
        )
    return "\n\n".join(parts) + "\n"


def postgres_18(postgres):
    """As pg_dump --statistics-only writes them."""

    def call(kind, pairs):
        arguments = ",\n\t".join(["'version', '180001'::integer", *pairs])
        return f"SELECT * FROM pg_catalog.pg_restore_{kind}_stats(\n\t{arguments}\n);\n"

    parts = ["\\restrict abc\n"]
    for schema, table, _, rows in postgres.execute(_COUNTS):
        names = [f"'schemaname', '{schema}'", f"'relname', '{table}'"]
        parts.append(call("relation", [*names, f"'reltuples', '{rows:g}'::real"]))
    columns = ", ".join(f"{name}::text" for name in _PG_STATS_TYPES)
    for row in postgres.execute(f"SELECT {columns} FROM pg_stats WHERE schemaname = 'mall'"):
        pairs = [
            f"'{name.replace('tablename', 'relname')}', {_quoted(text)}{cast}"
            for (name, cast), text in zip(_PG_STATS_TYPES.items(), row, strict=True)
            if text is not None
        ]
        parts.append(call("attribute", pairs))
    return "".join([*parts, "\\unrestrict abc\n"])
