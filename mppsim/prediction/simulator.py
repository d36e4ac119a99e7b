"""Tasks that share resources, in continuous time.

Between two events, at which a task starts or ends, every task advances at a steady rate. Where the
tasks together want more of a resource than there is, all that use it are slowed alike. Processes
that behave alike are one resource, so the number of segments costs nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

# By the operator, if any, and the price that the time goes to.
Parts = dict[tuple[int | None, str], float]


@dataclass(eq=False)
class Task:
    title: str
    lane: str
    after: list["Task"]
    ms: float  # with the cluster to itself
    parts: Parts  # which add up to that
    bound_by: str
    uses: dict[str, float] = field(default_factory=dict)  # ms of each resource; none above `ms`
    operators: tuple[int, ...] = ()
    start: float = 0.0
    end: float = 0.0


def run(tasks: Sequence[Task]) -> None:
    """Set each task's `start` and `end`."""
    order = TopologicalSorter({task: task.after for task in tasks})
    order.prepare()
    left: dict[Task, float] = {}  # of each running task, the ms that it still needs at full speed
    now = 0.0
    while order.is_active():
        for task in order.get_ready():
            task.start, left[task] = now, task.ms
        speeds = _speeds(list(left))
        step = min(ms / speeds[task] for task, ms in left.items())
        now += step
        left = {task: ms - step * speeds[task] for task, ms in left.items()}
        for task in [task for task, ms in left.items() if ms <= 1e-9 * task.ms]:
            del left[task]
            task.end = now
            order.done(task)


def critical_path(last: Task) -> Iterator[Task]:
    """Backwards: each task, and then the one that it waited for longest."""
    task: Task | None = last
    while task is not None:
        yield task
        task = max(task.after, key=lambda earlier: earlier.end, default=None)


def _speeds(running: list[Task]) -> dict[Task, float]:
    """Max-min fair: all speed up together, and each stops when a resource of its own is full."""
    speeds = dict.fromkeys(running, 1.0)
    free: dict[str, float] = {}
    rising = [task for task in running if task.ms] if len(running) > 1 else []
    while rising:
        wanted: dict[str, float] = {}
        for task in rising:
            for resource, ms in task.uses.items():
                if ms:
                    wanted[resource] = wanted.get(resource, 0) + ms / task.ms
        limits = {resource: free.get(resource, 1) / share for resource, share in wanted.items()}
        fullest = min(limits, key=limits.__getitem__, default=None)
        if fullest is None or limits[fullest] >= 1:
            break
        for task in [task for task in rising if task.uses.get(fullest)]:
            rising.remove(task)
            speeds[task] = speed = max(limits[fullest], 1e-9)
            for resource, ms in task.uses.items():
                free[resource] = free.get(resource, 1) - speed * ms / task.ms
    return speeds
