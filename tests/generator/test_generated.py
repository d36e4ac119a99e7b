"""A quick share of the generated statements, and every fault that long runs have found."""

import itertools
import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.generator.compare import (
    SEEDS_PER_COUNT,
    SEGMENT_COUNTS,
    answer,
    connect,
    difference,
    run_world,
    scratch_schema,
    segments_of,
)
from tests.generator.statements import Statement

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize("seed", range(0, len(SEGMENT_COUNTS) * SEEDS_PER_COUNT, 5))
def test_generated_statements_agree_with_postgres(seed, cluster, postgres_dsn):
    with closing(run_world(seed, cluster(segments_of(seed)).dsn, postgres_dsn)) as outcomes:
        differing = [str(each) for each in itertools.islice(outcomes, 50) if each.difference]
    assert not differing, "\n\n".join(differing)


@pytest.mark.parametrize("segments", [1, 3])
def test_found_faults_stay_fixed(segments, cluster, postgres_dsn):
    """Cases are parted by blank lines. Each is a comment, any SET lines, and a query."""
    tables = (CASES / "tables.sql").read_text()
    with (
        connect(cluster(segments).dsn) as ours,
        connect(postgres_dsn) as postgres,
        scratch_schema(ours),
        scratch_schema(postgres),
    ):
        ours.execute(tables)
        postgres.execute(re.sub(r" DISTRIBUTED [^;]*", "", tables))
        for case in (CASES / "faults.sql").read_text().split("\n\n"):
            *settings, query = case.removesuffix("\n").removesuffix(";").split(";\n")
            statement = Statement(query)
            with ours.transaction(force_rollback=True):
                for setting in settings:
                    ours.execute(setting)
                assert difference(ours, statement, answer(postgres, statement)) is None, case
