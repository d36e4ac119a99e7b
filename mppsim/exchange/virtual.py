"""Many processes on one virtual clock, joined by netem's link model."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from mppsim.exchange.bits import Bits
from mppsim.exchange.messages import Action, Encoded
from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.statement import Exchanges
from mppsim.filters.spec import FilterSpec
from mppsim.settings import Settings
from netem import Link, LinkModel, parse_link

FRAME_BYTES = 25  # the header that a live connection puts before each message

Task = Callable[[], None]
# Given a message's sender, receiver and bytes: what arrives instead, each so many seconds late.
Mishap = Callable[[int, int, Encoded], Sequence[tuple[Encoded, float]]]


class VirtualProcess:
    """A `Port`. It does one thing at a time, and its clock runs on only when it sleeps."""

    exchanges: Exchanges

    def __init__(self, process: int, network: "VirtualCluster") -> None:
        self.process = process
        self.cluster = network.shape
        self.time = 0.0
        self.busy = 0.0  # seconds spent in tasks
        self.tasks: deque[Task] = deque()  # that are due
        self.send_seconds: Callable[[Encoded, Action], float] = lambda message, action: 0.0
        self._network = network

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += seconds

    def call_at(self, time: float, callback: Task) -> None:
        self._network.schedule(time, self, callback)

    def send(self, to: int, message: Encoded, action: Action) -> float:
        self.time += self.send_seconds(message, action)
        return self._network.carry(self, to, message)

    def log(self, line: str, node: int | None) -> None:
        self._network.log.append((self.time, self.process, line))


class VirtualCluster:
    """Runs one statement's exchanges. Give the processes work with `call_at`, and then `run`."""

    def __init__(
        self,
        shape: ClusterShape,
        spec: FilterSpec,
        settings: Settings,
        bits_for: Callable[[VirtualProcess], Bits] | None = None,
        mishap: Mishap | None = None,
    ) -> None:
        self.shape = shape
        self.log: list[tuple[float, int, str]] = []
        self.processes = {n: VirtualProcess(n, self) for n in range(COORDINATOR, shape.segments)}
        for process in self.processes.values():
            bits = bits_for(process) if bits_for else Bits(settings)
            process.exchanges = Exchanges((0, 0), {spec.cond: spec}, settings, process, bits)
        link = parse_link(settings.netem_link) or Link()
        self._link = Link(link.rate, link.delay, link.jitter)  # faults are the `mishap`'s job
        self._model = LinkModel(shape.hosts + 1, seed=0)
        self._mishap = mishap
        self._agenda: list[tuple[float, int, VirtualProcess, Task | None]] = []
        self._order = itertools.count()
        self._cores_free_at = [0.0] * (shape.shared_cores or 0)  # a heap

    def schedule(self, time: float, process: VirtualProcess, task: Task | None) -> None:
        """With no task, the process goes on with those that are due."""
        heapq.heappush(self._agenda, (time, next(self._order), process, task))

    def carry(self, sender: VirtualProcess, to: int, message: Encoded) -> float:
        arrival, receiver = sender.time, self.processes[to]
        if self._link.rate or self._link.delay:
            hosts = (self.shape.host(sender.process) + 1, self.shape.host(to) + 1)
            arrival = self._model.reserve(self._link, *hosts, FRAME_BYTES + len(message), arrival)
        fates = self._mishap(sender.process, to, message) if self._mishap else ((message, 0.0),)
        for data, delay in fates:
            receive = partial(receiver.exchanges.receive, sender.process, data)
            self.schedule(arrival + delay, receiver, receive)
        return arrival - self._link.delay

    def run(self, until: float = math.inf) -> None:
        """Until nothing is left to do."""
        while self._agenda and self._agenda[0][0] <= until:
            time, _, process, task = heapq.heappop(self._agenda)
            if task is not None:
                process.tasks.append(task)
                if len(process.tasks) > 1:
                    continue  # it is on the agenda already
                if process.time > time:
                    self.schedule(process.time, process, None)
                    continue
            self._run_next_task(process, time)

    def _run_next_task(self, process: VirtualProcess, time: float) -> None:
        cores = self._cores_free_at
        process.time = started = max(time, cores[0]) if cores else time
        process.tasks.popleft()()
        process.busy += process.time - started
        if cores:
            heapq.heapreplace(cores, process.time)
        if process.tasks:
            self.schedule(process.time, process, None)
