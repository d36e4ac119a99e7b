from tests.faults.soak import soak


def test_a_short_soak(tmp_path):
    faults, work = soak(tmp_path / "data", seed=1, faults=40)
    assert faults.total() == 40
    assert work["clean errors"] and work["joins"] and work["appends"]
