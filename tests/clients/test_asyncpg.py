"""asyncpg, which uses binary forms throughout and learns types from the catalog."""

import asyncio
import io
import uuid

import asyncpg
import pytest
from psycopg.conninfo import conninfo_to_dict

ROWS = "SELECT * FROM typed ORDER BY n"


async def every_type(connection):
    statement = await connection.prepare(ROWS)
    return [a.type[1:] for a in statement.get_attributes()], await statement.fetch()


async def parameters(connection):
    rows = await connection.fetch(ROWS)
    numbers = ", ".join(f"${number}" for number in range(1, len(rows[0]) + 1))
    await connection.executemany(f"INSERT INTO typed VALUES ({numbers})", rows)
    lookup = "SELECT n FROM typed WHERE token = ANY ($1) OR n = ANY ($2) ORDER BY n"
    found = await connection.fetch(lookup, [rows[0]["token"], uuid.UUID(int=1)], [3, None])
    return found, await connection.fetch(ROWS)


async def copy_records(connection):
    rows = await connection.fetch(ROWS)
    tag = await connection.copy_records_to_table("typed", records=rows * 20)
    return tag, await connection.fetch(ROWS)


async def copy_out_and_in(connection):
    outcomes = []
    for format in ("binary", "csv"):
        data, query = io.BytesIO(), "SELECT * FROM typed WHERE n < $1 ORDER BY n"
        await connection.copy_from_query(query, 9, output=data, format=format)
        source = io.BytesIO(data.getvalue())
        outcomes.append(await connection.copy_to_table("typed", source=source, format=format))
    return outcomes, await connection.fetch(ROWS)


async def cursor(connection):
    return [row async for row in connection.cursor("TABLE item ORDER BY id", prefetch=30)]


async def codecs(connection):
    await connection.set_type_codec("jsonb", schema="pg_catalog", encoder=str, decoder=len)
    return await connection.fetch("SELECT parsed FROM typed ORDER BY n")


async def catalog_types(connection):
    return await connection.fetch(
        """SELECT oid, oid::integer AS plain, -oid::integer, typtype, typtype::text AS word,
            upper(typtype::text), ARRAY[oid, typarray], ARRAY[typtype] AS kinds
        FROM pg_type WHERE oid = $1""",
        23,
    )


async def plan_in_json(connection):
    statement = await connection.prepare("EXPLAIN (FORMAT JSON) SELECT 1")
    return statement.get_attributes()


def address(dsn):
    parts = conninfo_to_dict(dsn)
    named = {name: parts.get(name) for name in ("host", "port", "user", "password")}
    return dict(named, database=parts["dbname"], server_settings={"search_path": "shop"})


@pytest.mark.parametrize(
    "use",
    [
        every_type,
        parameters,
        copy_records,
        copy_out_and_in,
        cursor,
        codecs,
        catalog_types,
        plan_in_json,
    ],
)
def test_gets_what_it_gets_from_postgres(dsns, use):
    async def run(dsn):
        connection = await asyncpg.connect(**address(dsn))
        try:
            await connection.transaction().start()
            return await use(connection)
        finally:
            await connection.close()

    ours, theirs = (asyncio.run(run(dsn)) for dsn in dsns)
    assert repr(ours) == repr(theirs) and theirs


def test_a_pool_resets_its_connections(dsns):
    async def run():
        async with asyncpg.create_pool(**address(dsns[0]), min_size=1, max_size=1) as pool:
            async with pool.acquire() as connection:
                await connection.execute("SELECT set_config('TimeZone', '+02:00', false)")
                await connection.execute("DECLARE left_open CURSOR WITH HOLD FOR SELECT 1")
                first = await connection.fetchrow(
                    "SELECT pg_backend_pid(), current_setting('TimeZone')"
                )
            state = "SELECT pg_backend_pid(), current_setting('TimeZone'), count(*) FROM pg_cursors"
            return first, await pool.fetchrow(state)

    (session, zone), after = asyncio.run(run())
    assert zone == "+02:00" and tuple(after) == (session, "UTC", 0)
