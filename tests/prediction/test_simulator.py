from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mppsim.prediction.simulator import Task, critical_path, run


def task(ms, after=(), **uses):
    return Task("", "", list(after), ms, {}, "", uses)


def test_tasks_share_a_full_resource_and_leave_others_alone():
    short, long, apart = task(10, link=10), task(30, link=30), task(25, cores=25)
    last = task(5, [short, long, apart])
    run([short, long, apart, last])
    assert [each.end for each in (short, long, apart, last)] == approx([20, 40, 25, 45])
    assert list(critical_path(last)) == [last, long]


@given(st.lists(st.tuples(st.integers(0, 99), st.floats(0, 1), st.integers(0, 9)), min_size=1))
def test_no_resource_does_more_than_its_time_allows(specs):
    tasks = []
    for ms, share, waits_for in specs:
        tasks.append(task(ms, tasks[waits_for : waits_for + 1], link=ms * share))
    run(tasks)
    end = max(each.end for each in tasks)
    assert sum(each.uses["link"] for each in tasks) - 1e-3 <= end
    assert end <= sum(each.ms for each in tasks) + 1e-3
    assert all(each.start >= earlier.end for each in tasks for earlier in each.after)
