"""A long run: `python -m tests.generator --seed 1000 --queries 20000`."""

import argparse
import itertools
import sys
from contextlib import ExitStack, closing
from functools import cache

import mppsim
from tests.generator.compare import run_world, segments_of, tables_of
from tests.postgres import running_postgres

QUERIES_PER_SEED = 125


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare mppsim's answers with PostgreSQL's.")
    parser.add_argument(
        "--seed", type=int, default=0, help=f"the first; each makes {QUERIES_PER_SEED} queries"
    )
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument(
        "--postgres",
        metavar="URL",
        help="a database with the C collation, to use instead of starting one",
    )
    parser.add_argument(
        "--tables", action="store_true", help="only print the SQL that makes the seed's tables"
    )
    options = parser.parse_args()
    if options.tables:
        for table in tables_of(options.seed):
            print(*table.statements(distributed=True), sep=";\n", end=";\n")
        return 0
    differing = run(options.seed, options.queries, options.postgres)
    print(f"{options.queries - differing} of {options.queries} queries agree")
    return 1 if differing else 0


def run(first_seed: int, queries: int, postgres: str | None) -> int:
    """Print each statement whose answers differ, and return how many did."""
    differing = 0
    with ExitStack() as stack:
        postgres = postgres or f"{stack.enter_context(running_postgres())}/postgres"
        cluster = cache(lambda segments: stack.enter_context(mppsim.Cluster(segments=segments)))
        for seed, done in enumerate(range(0, queries, QUERIES_PER_SEED), first_seed):
            with closing(run_world(seed, cluster(segments_of(seed)).dsn, postgres)) as outcomes:
                for outcome in itertools.islice(outcomes, min(QUERIES_PER_SEED, queries - done)):
                    if outcome.difference:
                        differing += 1
                        print(outcome, end="\n\n", flush=True)
            print(f"-- seed {seed} done; {differing} differences so far", flush=True)
    return differing


if __name__ == "__main__":
    sys.exit(main())
