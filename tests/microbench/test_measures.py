import math

import numpy as np
import pytest

from mppsim import SqlError
from mppsim.bench.workloads.kernels import memory_bound_ms
from mppsim.microbench.disassembly import fold_loop, widest_loop
from mppsim.microbench.inputs import random_bitset

MB = 2**20
NO_CAP = 2**30


@pytest.fixture
def session(cluster):
    with cluster().connect() as connection:
        yield connection


def rows(session, sql):
    return session.sql(sql).to_pylist()


@pytest.mark.parametrize("density", [0, 0.0001, 0.1, 0.5, 1])
def test_bits_are_set_independently(density):
    data = random_bitset(MB, density).data.view(np.uint8)
    assert np.unpackbits(data).mean() == pytest.approx(density, rel=0.1)
    assert (data != 0).mean() == pytest.approx(1 - (1 - density) ** 8, rel=0.1)


def test_probe_follows_the_settings_and_the_textbook(session):
    session.sql("SET anser.profile = aggressive")
    call = f"anser_test_bench_probe(240000, {NO_CAP}, 300000, 400000)"
    (row,) = rows(session, f"SELECT * FROM {call}")
    density = 1 - math.exp(-3 * 300_000 / 2**21)
    assert (row["filter_bytes"], row["hashes"], row["false_negatives"]) == (2**18, 3, 0)
    assert row["density"] == pytest.approx(density, rel=0.01)
    assert row["false_positive_rate"] == pytest.approx(density**3, rel=0.05)
    (record,) = rows(session, f"SELECT {call} AS r")
    assert float(record["r"].split(",")[1]) == row["false_positive_rate"]


def test_the_payload_caps_the_filter(session):
    sql = f"SELECT filter_bytes FROM anser_test_bench_probe(10000000, {MB + 64}, 1, 1)"
    assert rows(session, sql) == [{"filter_bytes": MB}]


def test_each_row_is_measured_once(session):
    sql = f"""SELECT d::float8, name, f.* FROM (VALUES (0.001), (50)) v(d),
        (VALUES ('base64'), ('cobs'), ('sparse_cobs'), ('zstd_cobs')) w(name),
        anser_test_bench_frame({MB}, d, name) f"""
    found = rows(session, sql)
    for row in found:
        assert row["ms"] == pytest.approx(row["encode_ms"] + row["fold_wire_ms"], rel=1e-9)
    share = {(row["d"], row["name"]): row["wire_bytes"] / MB for row in found}
    assert share[50, "base64"] == pytest.approx(4 / 3, rel=0.001)
    assert 1 < share[50, "cobs"] < 1.005 and share[50, "zstd_cobs"] > 1
    assert share[0.001, "sparse_cobs"] == pytest.approx(1 - (1 - 1e-5) ** 4096, rel=0.3)


def test_repeated_calls_are_timed_apart(session):
    sql = f"""SELECT anser_test_bench_fold(65536, 3) AS fold,
        anser_test_bench_add(1000, {NO_CAP}, 1000) AS add FROM generate_series(1, 5)"""
    for times in session.sql(sql).to_pydict().values():
        assert min(times) > 0 and len(set(times)) > 1
    assert rows(session, "SELECT * FROM anser_test_bench_fold(NULL, 1) f") == [{"f": None}]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("fold(2000000000, 1)", "bitset_bytes must be from"),
        ("fold(12, 1)", "multiple of 8"),
        ("fold(64, 0)", "iters"),
        ("add(0, 1000, 1)", "total_elems"),
        ("add(10, -1, 1)", "payload_bytes"),
        ("add(10, 1000, 2000000000)", "nkeys"),
        ("probe(10, 1000, 1, 0)", "nprobes"),
        ("frame(64, 'NaN', 'cobs')", "density_pct"),
        ("frame(64, 1, 'morse')", "morse"),
    ],
)
def test_bad_arguments_are_refused(session, call, complaint):
    with pytest.raises(SqlError, match=complaint):
        session.sql(f"SELECT anser_test_bench_{call}")


@pytest.mark.parametrize("call", [f"fold({8 * MB}, 1000000)", "probe(9, 999, 9, 1000000000)"])
def test_a_long_run_can_be_cancelled(session, call):
    session.sql("SET statement_timeout = 100")
    with pytest.raises(SqlError, match="statement timeout"):
        session.sql(f"SELECT anser_test_bench_{call}")


@pytest.mark.parametrize(
    ("name", "width"), [("byte", "byte"), ("word", "64-bit"), ("vector", "vector")]
)
def test_the_folds_are_what_they_are_called(name, width):
    assert fold_loop(name).width == width


@pytest.mark.parametrize(
    ("body", "width"),
    [
        ("ldrb w1, [x2]; orr w1, w1, w3; strb w1, [x2]", "byte"),
        ("ldr x1, [x2]; orr x1, x1, x3; str x1, [x2]", "64-bit"),
        ("orr v0.16b, v2.16b, v0.16b; stp q0, q1, [x2, #-16]", "vector"),
        ("movzbl (%rsi), %eax; orb %al, (%rdi,%rcx)", "byte"),
        ("movq (%rsi), %rax; orq (%rdi), %rax; movq %rax, (%rdi)", "64-bit"),
        ("vorps (%rsi), %ymm0, %ymm0; vmovups %ymm0, -32(%rdi,%rcx)", "vector"),
    ],
)
def test_only_the_loop_itself_is_classified(body, width):
    lines = ["str q0, [sp]", ".LBB0_1:", *body.split("; "), "jne .LBB0_1", "movups %xmm0, (%rsp)"]
    loop = widest_loop("\n".join(lines))
    assert (loop.width, loop.instructions) == (width, tuple(lines[2:-1]))


def test_bandwidth_is_measured():
    assert 0 < memory_bound_ms(MB, runs=2) < math.inf
