from tests.faults.soak import SMALL_BUDGET, soak


def test_a_short_soak(tmp_path):
    faults, work = soak(tmp_path / "data", seed=1, faults=40)
    assert faults.total() == 40
    assert work["clean errors"] and work["joins"] and work["appends"]


def test_a_short_soak_with_little_memory(tmp_path):
    faults, work = soak(tmp_path / "data", seed=2, faults=20, memory=SMALL_BUDGET)
    assert faults.total() == 20
    assert work["clean errors"] and work["spills seen"] and work["waits for memory"]
