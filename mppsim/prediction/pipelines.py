"""Grouping operators into pipelines: runs of operators through which rows stream at once.

A pipeline starts at a scan, or at an operator that has had to see all its input, and it ends at the
next of those, or in a join's hash table. It goes on through motions, and so may take several
processes. They are listed in the order in which they start: build sides first.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mppsim.plan.nodes import Site
from mppsim.prediction.filters import Fate
from mppsim.prediction.flow import Flow
from mppsim.prediction.occupancy import fullest
from mppsim.prediction.pricing import Load, price
from mppsim.prediction.pricing.shared import PER_PEER
from mppsim.prediction.target import Target
from mppsim.prediction.work import JOINS, MOTIONS, Counts, Kind, Operator, Work, operators

_BLOCKING = (Kind.HASH_AGGREGATE, Kind.SORT, Kind.STORE)


class Lane(NamedTuple):
    """One process at each place where a slice runs. It does one thing at a time."""

    slice: int
    site: Site


class Stage(NamedTuple):
    operator: int
    lane: Lane
    counts: Counts  # in an average process
    skew: float  # how many times that the fullest one does


class Transfer(NamedTuple):
    """The rows of a pipeline that a motion moves."""

    motion: Operator
    size: float  # bytes, with a broadcast row counted once
    sender_skew: float
    receiver_skew: float


@dataclass(eq=False)
class Pipeline:
    source: Operator
    step: int
    lanes: list[Lane]
    stages: list[Stage] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    produces: list[int] = field(default_factory=list)  # filters
    consumes: list[tuple[int, Lane]] = field(default_factory=list)


class _Open(NamedTuple):
    """A pipeline that has reached the operator at hand."""

    pipeline: Pipeline
    share: float  # of that operator's rows; below 1 above an Append
    skew: float


class Pipelines:
    def __init__(
        self, work: Work, flows: Mapping[int, Flow], fates: Mapping[int, Fate], target: Target
    ) -> None:
        self.all: list[Pipeline] = []
        self._flows, self._fates, self._target = flows, fates, target
        self._slices = itertools.count(1)
        consumers = [each for each in operators(*work.steps) if each.kind is Kind.CONSUMER]
        self._probed = {each.filter for each in consumers if flows[each.number].is_probing}
        self._under_consumer = {each.inputs[0].number for each in consumers}
        for self._step, root in enumerate(work.steps):
            number = 0 if root.site is Site.COORDINATOR else next(self._slices)
            self._visit(root, Lane(number, root.site))

    def _visit(self, operator: Operator, lane: Lane) -> list[_Open]:
        for subplan in operator.subplans:
            self._visit(subplan, lane)
        priced, kind = price(self._load(operator)), operator.kind
        if kind in MOTIONS:
            (source,) = operator.inputs
            senders = Lane(next(self._slices), source.site)
            opened = self._add(self._visit(source, senders), operator, senders, priced.taking)
            return self._add(self._moved(opened, operator, lane), operator, lane, priced.giving)
        if kind in JOINS:
            self._add(self._visit(operator.inputs[1], lane), operator, lane, priced.building)
            opened = self._visit(operator.inputs[0], lane)
        elif operator.inputs:
            opened = self._branches(operator, lane)
        else:
            opened = self._start(operator, lane, self._skew(operator))
        self._add(opened, operator, lane, priced.taking)
        if operator.filter is not None:
            for each in opened:
                if kind is Kind.PRODUCER:
                    each.pipeline.produces.append(operator.filter)
                else:
                    each.pipeline.consumes.append((operator.filter, lane))
        if kind in _BLOCKING or (kind is Kind.AGGREGATE and not operator.keys):
            keeps_rows = kind in (Kind.SORT, Kind.STORE) and operator.partial is None
            opened = self._start(operator, lane, opened[0].skew if keeps_rows else 1.0)
        return self._add(opened, operator, lane, priced.giving)

    def _branches(self, operator: Operator, lane: Lane) -> list[_Open]:
        rows = [max(self._flows[each.number].rows, 1) for each in operator.inputs]
        return [
            each._replace(share=each.share * own / sum(rows))
            for branch, own in zip(operator.inputs, rows, strict=True)
            for each in self._visit(branch, lane)
        ]

    def _start(self, source: Operator, lane: Lane, skew: float) -> list[_Open]:
        self.all.append(Pipeline(source, self._step, [lane]))
        return [_Open(self.all[-1], 1.0, skew)]

    def _add(self, opened: list[_Open], op: Operator, lane: Lane, counts: Counts) -> list[_Open]:
        for pipeline, share, skew in opened if counts else ():
            own = counts if share == 1 else {name: n * share for name, n in counts.items()}
            if PER_PEER in own:
                own = dict(own)
                pipeline.stages.append(Stage(op.number, lane, {PER_PEER: own.pop(PER_PEER)}, 1.0))
            pipeline.stages.append(Stage(op.number, lane, own, skew))
        return opened

    def _moved(self, opened: list[_Open], motion: Operator, lane: Lane) -> list[_Open]:
        size, skew = self._flows[motion.number].rows * motion.width, self._skew(motion)
        for each in opened:
            each.pipeline.lanes.append(lane)
            each.pipeline.transfers.append(Transfer(motion, size * each.share, each.skew, skew))
        return [each._replace(skew=skew) for each in opened]

    def _skew(self, operator: Operator) -> float:
        if self._processes(operator) == 1:
            return 1.0
        rows = max(self._flows[operator.number].rows, operator.examined)
        return fullest(operator.spread, rows, self._target.processes)

    def _load(self, operator: Operator) -> Load:
        flow, own = self._flows[operator.number], self._processes(operator)
        taken = [self._flows[each.number].rows / self._processes(each) for each in operator.inputs]
        is_counted_alone = operator.kind in JOINS or not operator.inputs
        return Load(
            operator,
            self._target,
            flow.rows / own,
            tuple(taken),
            flow.examined / own if is_counted_alone else sum(taken),
            max(operator.loops / own, 1),
            None if operator.filter is None else self._fates[operator.filter],
            operator.filter in self._probed if operator.kind is Kind.PRODUCER else flow.is_probing,
            operator.number in self._under_consumer,
        )

    def _processes(self, operator: Operator) -> int:
        """How many processes share its rows."""
        return self._target.processes if operator.is_spread else 1
