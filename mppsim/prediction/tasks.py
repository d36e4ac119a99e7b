"""The simulator's tasks: what each pipeline and exchange waits for, and what it uses."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from mppsim.columns.rows import BATCH_ROWS
from mppsim.exchange.reports import FilterState
from mppsim.exchange.topologies import STAR
from mppsim.plan.nodes import Site
from mppsim.prediction.filters import Fate, Journey
from mppsim.prediction.pipelines import Lane, Pipeline, Stage, Transfer
from mppsim.prediction.simulator import Parts, Task
from mppsim.prediction.target import Target
from mppsim.prediction.work import MOTIONS, Kind, Work, operators

LINK, EXCHANGE, WAIT = "link", "exchange", "timeout"  # in place of a price
_COORDINATOR = Lane(0, Site.COORDINATOR)


class Tasks:
    def __init__(
        self, work: Work, pipelines: Sequence[Pipeline], fates: Mapping[int, Fate], target: Target
    ) -> None:
        self._target, self._fates = target, fates
        self._ms = {name: figure.ns / 1e6 for name, figure in target.engine.prices.items()}
        self._byte_ms = target.prices.link_byte / 1e6
        self._delay_ms = target.prices.link_delay / 1e6
        self.exchanges: dict[int, Task] = {}  # by filter
        self.asking: dict[int, list[list[Task]]] = defaultdict(list)  # what each consumer follows
        self.cpu_ms: dict[int, float] = defaultdict(float)  # by operator, in its fullest process
        self.link_bytes = 0.0
        self.unpriced: set[str] = set()
        self._producing: dict[int, list[Task]] = defaultdict(list)
        self.all = [self._start_up(work)]
        last: dict[Lane, Task] = {}
        step, barrier = 0, list(self.all)
        for pipeline in pipelines:
            if pipeline.step != step:
                step, barrier = pipeline.step, list(last.values())
            lanes = list(map(self._process, pipeline.lanes))
            after = barrier + [last[lane] for lane in lanes if lane in last]
            for number, lane in pipeline.consumes:
                asks_after = [last[lane]] if (lane := self._process(lane)) in last else []
                after += self._arrival(number, barrier + asks_after, work)
            self.all.append(task := self._pipeline(pipeline, after))
            last |= dict.fromkeys(lanes, task)
            for number in pipeline.produces:
                self._producing[number].append(task)

    def _process(self, lane: Lane) -> Lane:
        """The lane whose process does this one's work."""
        if self._target.engine.runs_slices_at_once:
            return lane
        return _COORDINATOR if lane.site is Site.COORDINATOR else Lane(1, Site.SEGMENTS)

    def _start_up(self, work: Work) -> Task:
        """The coordinator dispatches to each process in turn, and all set their operators up."""
        target, nodes = self._target, list(operators(*work.steps))
        motions = sum(node.kind in MOTIONS for node in nodes)
        slices = motions if target.engine.runs_slices_at_once else min(motions, 1)
        own = {"statement": 1.0, "dispatch": slices * target.processes}
        lanes = [Lane(1 + at, Site.SEGMENTS) for at in range(slices)] or [_COORDINATOR]
        everywhere = {"node": len(nodes) / len(lanes), "motion": motions / len(lanes)}
        if target.engine.executor == "vectors":
            everywhere["node_column"] = sum(node.columns + node.columns_read for node in nodes)
        everywhere["filter_node"] = sum(node.filter is not None for node in nodes) / len(lanes)
        task = self._task("Start-up", [], [Stage(-1, lane, everywhere, 1.0) for lane in lanes], [])
        task.parts = {(None, name): ms for (_, name), ms in task.parts.items()}
        fixed: Parts = {(None, name): count * self._ms[name] for name, count in own.items()}
        return _delayed(task, fixed | {(None, LINK): 2 * bool(slices) * self._delay_ms})

    def _pipeline(self, pipeline: Pipeline, after: list[Task]) -> Task:
        task = self._task(pipeline.source.title, after, pipeline.stages, pipeline.transfers)
        task.lane = f"slice {pipeline.lanes[0].slice}"
        task.operators = tuple(dict.fromkeys(stage.operator for stage in pipeline.stages))
        delays: Parts = {(each.motion.number, LINK): self._delay_ms for each in pipeline.transfers}
        return task if _is_sent_ahead(pipeline) else _delayed(task, delays)

    def _task(
        self, title: str, after: list[Task], stages: Iterable[Stage], transfers: Iterable[Transfer]
    ) -> Task:
        """It takes as long as its slowest process or fullest resource."""
        loads: dict[Lane | str, Parts] = defaultdict(lambda: defaultdict(float))
        for stage in stages:
            prices = {
                name: count * self._price(name) for name, count in stage.counts.items() if count
            }
            used: list[tuple[Lane | str, float]] = [(self._process(stage.lane), stage.skew)]
            used += self._core_shares(stage.lane.site, stage.skew).items()
            for resource, times in used:
                for name, ms in prices.items():
                    loads[resource][stage.operator, name] += ms * times
            self.cpu_ms[stage.operator] += sum(prices.values()) * stage.skew
        for transfer in transfers:
            for resource, size in self._link_loads(transfer).items():
                loads[resource][transfer.motion.number, LINK] += size * self._byte_ms
        totals = {resource: sum(parts.values()) for resource, parts in loads.items()}
        uses = {name: ms for name, ms in totals.items() if isinstance(name, str)}
        uses["coordinator"] = totals.get(_COORDINATOR, 0.0)
        limit = max(totals, key=totals.__getitem__, default=_COORDINATOR)
        bound_by = "processor" if isinstance(limit, Lane) else limit.split()[-1]
        bound_by = "coordinator" if limit == _COORDINATOR else bound_by
        parts = _with_stalls(loads, totals, limit)
        return Task(title, "", after, sum(parts.values()), parts, bound_by, uses)

    def _core_shares(self, site: Site, skew: float) -> dict[str, float]:
        """For each pool of cores: how long it is busy for one ms in an average process."""
        target, shares = self._target, {}
        processes = target.processes_at(site)
        if target.shared_cores:
            shares["shared cores"] = processes / target.shared_cores
        if target.cores and site is Site.COORDINATOR and target.hosts > 1:
            shares["coordinator's cores"] = 1 / target.cores
        elif target.cores:  # of the host that has the fullest process
            shares["cores"] = (-(-processes // target.hosts) + skew - 1) / target.cores
        return shares

    def _link_loads(self, transfer: Transfer) -> dict[str, float]:
        """The bytes on the busiest interfaces. As in netem, each host has one, full duplex."""
        motion, size, sender_skew, receiver_skew = transfer
        target, source = self._target, motion.inputs[0].site
        if target.hosts == 1:
            return {}
        per_host = -(-target.processes // target.hosts)
        senders = target.processes_at(source)
        size *= target.processes if motion.kind is Kind.BROADCAST else 1
        if Site.COORDINATOR not in (source, motion.site):
            size *= 1 - 1 / target.hosts
        self.link_bytes += size
        if source is Site.COORDINATOR:
            loads = {"coordinator's out link": size}
        else:
            loads = {"out link": size * (min(per_host, senders) + sender_skew - 1) / senders}
        if motion.site is Site.COORDINATOR:
            return loads | {"coordinator's in link": size}
        return loads | {"in link": size * (per_host + receiver_skew - 1) / target.processes}

    def _arrival(self, number: int, asks_after: list[Task], work: Work) -> list[Task]:
        """What a consumer waits for."""
        fate, producing = self._fates[number], self._producing.get(number)
        if not producing:
            return []
        lane = f"filter {number}"
        if fate.journey and number not in self.exchanges:
            title = f"Exchange of {work.filters[number].spec.source}"
            self.exchanges[number] = self._exchange(title, lane, list(producing), fate.journey)
            self.all.append(self.exchanges[number])
        if fate.state is FilterState.TIMED_OUT:
            ms = float(self._target.settings.anser_timeout_ms)
            self.all.append(Task("Timeout", lane, asks_after, ms, {(None, WAIT): ms}, "latency"))
            return self.all[-1:]
        if fate.journey:
            self.asking[number].append(asks_after)
        return [self.exchanges[number]] if fate.journey else producing * fate.is_built

    def _exchange(self, title: str, lane: str, after: list[Task], journey: Journey) -> Task:
        self.link_bytes += journey.link_bytes
        each_segment = journey.segments_ms / self._target.processes
        link_ms = journey.busiest_host_bytes * self._byte_ms
        uses = Counter({"coordinator": journey.coordinator_ms})
        for site, ms in ((Site.SEGMENTS, each_segment), (Site.COORDINATOR, journey.coordinator_ms)):
            uses.update({name: ms * n for name, n in self._core_shares(site, 1.0).items()})
        owner = "coordinator's " if journey.topology in (STAR, "host_fold") else ""
        uses.update(dict.fromkeys((f"{owner}in link", f"{owner}out link"), link_ms))
        ms = max(journey.ms, *uses.values())
        on_link = min(link_ms * (2 if owner else 1) + 2 * self._delay_ms, ms)
        parts: Parts = {(None, LINK): on_link, (None, EXCHANGE): ms - on_link}
        bound_by = "link" if on_link > ms / 2 else "coordinator" if owner else "processor"
        return Task(title, lane, after, ms, parts, bound_by, dict(uses))

    def _price(self, name: str) -> float:
        if name not in self._ms:
            self.unpriced.add(name)
        return self._ms.get(name, self._ms["output_row"])


def _with_stalls(
    loads: Mapping[Lane | str, Parts], totals: Mapping[Lane | str, float], limit: Lane | str
) -> Parts:
    """Queues are short, so links and processors that are both busy keep waiting for each other."""

    def is_link(resource: Lane | str) -> bool:
        return isinstance(resource, str) and resource.endswith(LINK)

    parts = dict(loads[limit])
    others = [each for each in totals if is_link(each) != is_link(limit) and totals[each]]
    if others:
        other = max(others, key=totals.__getitem__)
        stalled = (math.hypot(totals[limit], totals[other]) - totals[limit]) / totals[other]
        parts |= {part: ms * stalled for part, ms in loads[other].items()}
    return parts


def _is_sent_ahead(pipeline: Pipeline) -> bool:
    """A small broadcast that waits for nothing has arrived by the time that it is needed."""
    is_free = pipeline.source.kind is Kind.SCAN and not pipeline.consumes
    motions = [each.motion for each in pipeline.transfers]
    return is_free and all(m.kind is Kind.BROADCAST and m.rows <= BATCH_ROWS for m in motions)


def _delayed(task: Task, latency: Parts) -> Task:
    """Add time in which it uses nothing."""
    added = sum(latency.values())
    task.bound_by = "latency" if added > task.ms else task.bound_by
    task.ms += added
    task.parts |= {part: task.parts.get(part, 0) + ms for part, ms in latency.items() if ms}
    return task
