import psycopg

LITERALS = (
    "SELECT timestamptz '2020-01-01'::text, '2020-06-01 12:00+02'::timestamptz::text,"
    " (date '2020-01-01')::timestamptz::text, to_timestamp(1577804400) IN ('2020-01-01', NULL)"
)


def test_a_prepared_literal_keeps_the_time_zone_that_it_was_prepared_in(cluster, postgres_dsn):
    def answers(dsn):
        with psycopg.connect(dsn, autocommit=True) as connection:
            connection.execute(f"SET TimeZone = 'Asia/Tokyo'; PREPARE times AS {LITERALS}")
            for zone in ("Asia/Tokyo", "America/New_York", "UTC"):
                connection.execute(f"SET TimeZone = '{zone}'")
                yield connection.execute("EXECUTE times").fetchall()
                yield connection.execute(LITERALS, prepare=True).fetchall()
                yield connection.execute(LITERALS, prepare=False).fetchall()

    assert list(answers(cluster().dsn)) == list(answers(postgres_dsn))
