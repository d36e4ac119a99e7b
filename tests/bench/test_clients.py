import re


def test_times_both_servers_and_leaves_no_table(command, cluster, postgres, postgres_dsn):
    options = ["--postgres", postgres_dsn, "--dsn", cluster().dsn, "--rows", "2K", "--runs", 1]
    output = command("bench", "clients", *options).stdout
    assert re.findall(r"(?m)^  (\w+), \S+ +[\d.]+ ms", output) == [
        *("PostgreSQL", "mppsim", "mppsim"),
        *("PostgreSQL", "mppsim"),
    ]
    left = "SELECT 1 FROM pg_tables WHERE tablename LIKE 'bench_clients%'"
    assert not postgres.execute(left).fetchall() and not cluster().sql(left).num_rows
