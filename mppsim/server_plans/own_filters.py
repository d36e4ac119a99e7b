"""The filters that a plan already has: linking their nodes, and taking them off.

Anser prints no key and no name on its nodes, so a consumer's producer is found by its size and by
the join between their tables. A filter that a join hands straight to a scan has no node at all.
"""

import itertools
from collections import defaultdict

from msgspec.structs import replace

from mppsim.columns.types import BIGINT
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.plan.nodes import Site
from mppsim.prediction.ancestry import Ancestry
from mppsim.prediction.flow import flows
from mppsim.prediction.target import Target
from mppsim.prediction.work import MOTIONS, FilterWork, Kind, Operator, Work, map_below, operators
from mppsim.server_plans.extra import filter_node
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.skeleton import NOT_PRINTED, key_aliases
from mppsim.server_plans.totals import Totals

_FILTER_KINDS = (Kind.PRODUCER, Kind.CONSUMER)
_BYTES_PER_ROW = 2  # that Anser sizes a filter for
_UNLINKED = "The producer of the filter on {} is not in the plan, so its cost is left out."
_SHARED = "The plan gives one count for the filters on {}, so each is taken to prune alike."
_RESTORED = (
    "The plan has filters of its own. Its rows without them are worked out from what they removed."
)
_OVERSTATED = (
    "Those may be far too many, since mppsim also tests filters ahead of a scan's condition. Give"
    " the statement itself, or its plan under anser.strategy = none."
)


class OwnFilters:
    def __init__(self, work: Work, totals: Totals) -> None:
        self._totals, self._notes = totals, list(work.notes)
        self._ancestry = Ancestry[Operator](operators(*work.steps), lambda each: each.inputs)
        self._homes = self._homes_of(work)
        self._producers: list[Operator] = []  # that have run so far
        self._filters: list[FilterWork] = []
        self._numbers: dict[int, int] = {}  # of the filters, by their producers' numbers
        self._to_produce: dict[int, list[int]] = defaultdict(list)  # by the operator below
        self._joins_behind: dict[int, list[Operator]] = {}  # by the numbers of extra scans
        self._resumed: dict[int, list[Operator]] = defaultdict(list)  # consumers, by home
        steps = [self._linked(step, step.rows) for step in work.steps]
        steps = list(map(self._with_hidden_producers, steps))
        self.work = Work(tuple(steps), tuple(self._filters), tuple(dict.fromkeys(self._notes)))
        self.exist = any(each.kind in _FILTER_KINDS for each in operators(*self.work.steps))

    def taken_off(self, target: Target) -> Work:
        if not self.exist:
            return self.work
        kept = [step for step in self.work.steps if not _only_makes_filters(step)]
        unused = Work(tuple(map(self._with_unused_filters, kept)))
        rows = flows(unused, {}, target)

        def restored(operator: Operator) -> Operator:
            if operator.kind in _FILTER_KINDS:
                return restored(operator.inputs[0])
            flow = rows[operator.number]
            return replace(map_below(operator, restored), rows=flow.rows, examined=flow.examined)

        notes = (*self.work.notes, _RESTORED, *[_OVERSTATED] * (self._totals.engine == "mppsim"))
        return Work(tuple(map(restored, unused.steps)), (), notes)

    def _with_unused_filters(self, operator: Operator) -> Operator:
        if earlier := self._resumed.get(operator.number):  # it starts from their survivors
            first = replace(_bare(earlier[0]), number=operator.number)
            for consumer in earlier:
                first = replace(consumer, inputs=(first,), filter=None)
            return first
        return replace(map_below(operator, self._with_unused_filters), filter=None, partial=None)

    def _linked(self, operator: Operator, rows: float) -> Operator:
        """`rows`: that it returns. Our scans count only those that their consumers let through."""
        printed, node = self._printed(operator), self._totals.nodes.get(operator.number)
        subplans = tuple(self._linked(each, each.rows) for each in operator.subplans)
        removed = _removed(printed) * node.times if node else 0
        given = rows + removed if operator.kind is Kind.CONSUMER else 0
        below = [self._linked(each, max(each.rows, given)) for each in reversed(operator.inputs)]
        examined = operator.examined + rows - operator.rows
        operator = replace(
            operator, rows=rows, examined=examined, inputs=tuple(below[::-1]), subplans=subplans
        )
        if operator.kind is Kind.PRODUCER:
            self._producers.append(operator)
            number = self._add_filter(operator, printed.bloom_filter_size, _is_local(printed))
            self._numbers[operator.number] = number
            return replace(operator, filter=number)
        if operator.kind is Kind.CONSUMER:
            return self._consumer(operator, printed)
        has_pruned = printed.rows_removed_by_pushdown_runtime_filter
        if node and has_pruned and not self._tests_for_consumer(operator):
            return self._with_hidden_consumers(operator, node.rows)
        return operator

    def _tests_for_consumer(self, scan: Operator) -> bool:
        """A consumer that has handed its filter to the scan counts no rows of its own."""
        parent = self._ancestry.parents.get(scan.number)
        if parent is None or parent.kind is not Kind.CONSUMER:
            return False
        return not _removed(self._printed(parent))

    def _consumer(self, consumer: Operator, printed: Printed) -> Operator:
        scanned = _bare(consumer)
        if printed.node_type == "RuntimeFilter":
            return self._with_hidden_consumers(consumer.inputs[0], consumer.rows)
        consumer = replace(consumer, tests=_table_name(scanned))
        alike = [each for each in self._producers if _label(self._printed(each)) == _label(printed)]
        met = [(each, join) for each in alike if (join := self._meeting(each, consumer))]
        if not met:
            self._notes.append(_UNLINKED.format(scanned.title))
            return replace(consumer, kind=Kind.COMPUTE)
        producer, join = max(met, key=lambda pair: self._evidence(consumer, *pair))
        source, home = _bare(producer), self._homes.get(scanned.number)
        # RPT+ scans a table again unfiltered, so what the extra scan lost goes at a later join.
        joins = [join, *self._joins_behind.get(source.number, [])]
        join = min(joins, key=lambda each: len(self._ancestry.above(each)))
        consumer = replace(consumer, filter=self._numbers[producer.number], join=join.number)
        if home is not None and printed.runtime_filter:
            self._resumed[home.number].append(consumer)
        elif home is not None:
            self._joins_behind.setdefault(scanned.number, []).append(join)
        return consumer

    def _evidence(self, consumer: Operator, producer: Operator, join: Operator) -> tuple[int, int]:
        """Ranks producers: by how many of the two tables the join's key names, then by depth."""
        ends = {self._printed(self._home(each)).alias for each in (consumer, producer)}
        return len(ends & self._aliases_in_key(join)), len(self._ancestry.above(join))

    def _with_hidden_consumers(self, operator: Operator, rows_left: float) -> Operator:
        """Add a consumer for each hash join in its slice that has pushed a filter down to it."""
        joins, alias = [], self._printed(operator).alias
        for below, above in itertools.pairwise(self._ancestry.above(operator)):
            is_join = above.kind is Kind.HASH_JOIN
            if above.kind in MOTIONS or (is_join and above.inputs[0].number != below.number):
                break
            joins += [above] * is_join
        named = [join for join in joins if alias in self._aliases_in_key(join)]
        joins = named or joins[:1]
        if len(joins) != 1:
            self._notes.append((_SHARED if joins else _UNLINKED).format(operator.title))
        share, tests = rows_left / max(operator.rows, 1), _table_name(operator)
        for join in joins:
            build = join.inputs[1]
            number = self._add_filter(build, 0, is_local=True)
            self._to_produce[build.number].append(number)
            own = {"filter": number, "join": join.number, "keys": 1, "tests": tests}
            operator = filter_node(operator, next(self._totals.numbers), Kind.CONSUMER, **own)
            operator = replace(operator, rows=operator.rows * share ** (1 / len(joins)))
        return operator if joins else replace(operator, rows=rows_left)

    def _with_hidden_producers(self, operator: Operator) -> Operator:
        operator = map_below(operator, self._with_hidden_producers)
        for number in self._to_produce.get(operator.number, ()):
            own = next(self._totals.numbers)
            operator = filter_node(operator, own, Kind.PRODUCER, filter=number, keys=1)
        return operator

    def _add_filter(self, source: Operator, size: float, is_local: bool) -> int:
        """The plan's rows include its false positives, so it gets no more keys than it can hold."""
        processes = self._totals.segments * self._totals.workers
        producers = processes if source.site is Site.SEGMENTS else 1
        sharing = producers if is_local and not source.is_copied else 1
        room = size / _BYTES_PER_ROW or source.rows / sharing
        keys = min(source.rows, room * sharing)
        reach = Reach.LOCAL if is_local else Reach.MERGED
        cond, name = len(self._filters), _table_name(source)
        spec = FilterSpec(cond, (BIGINT,), reach, producers, keys, name, estimated_rows=room)
        self._filters.append(FilterWork(spec, keys))
        return cond

    def _homes_of(self, work: Work) -> dict[int, Operator]:
        """For each scan in a step that only makes filters, that table's scan under the joins."""
        extra = {o.number for s in work.steps if _only_makes_filters(s) for o in operators(s)}
        scans = {each.number: each for each in operators(*work.steps) if each.kind is Kind.SCAN}
        homes = {}
        for number in extra & scans.keys():
            own = self._printed(scans[number])
            alike = [
                (other.transfer_slot == own.transfer_slot, other.alias == own.alias, each.number)
                for each in scans.values()
                if each.number not in extra
                and (other := self._printed(each)).relation_name == own.relation_name
            ]
            if alike:
                homes[number] = scans[max(alike)[2]]
        return homes

    def _home(self, operator: Operator) -> Operator:
        return self._homes.get(_bare(operator).number, _bare(operator))

    def _meeting(self, one: Operator, other: Operator) -> Operator | None:
        found = next(self._ancestry.common(self._home(other), self._home(one)), None)
        return found if found and len(found.inputs) == 2 else None

    def _aliases_in_key(self, join: Operator) -> set[str]:
        return set.union(*key_aliases(self._printed(join)))

    def _printed(self, operator: Operator) -> Printed:
        node = self._totals.nodes.get(operator.number)
        return node.printed if node else NOT_PRINTED


def _bare(operator: Operator) -> Operator:
    while operator.kind in _FILTER_KINDS:
        operator = operator.inputs[0]
    return operator


def _table_name(operator: Operator) -> str:
    """With its alias, of the scan whose rows stream up to the operator."""
    while operator.inputs:
        operator = operator.inputs[0]
    return operator.title.partition(" on ")[2] or operator.title


def _is_local(producer: Printed) -> bool:
    is_ours = "(local)" in producer.runtime_filter or producer.filter_reach == "local"
    return is_ours or "Local" in producer.custom_plan_provider


def _removed(consumer: Printed) -> float:
    return consumer.rows_removed_by_bloom_filter + consumer.rows_removed_by_local_bloom_filter


def _label(printed: Printed) -> object:
    """What a producer and its consumers print alike."""
    name = printed.runtime_filter.partition(" ")[0]
    return name or printed.local_bloom_condition or printed.bloom_filter_size


def _only_makes_filters(step: Operator) -> bool:
    """One of ours is a producer. That of RPT+ gathers nothing from a Sequence of producers."""
    sequence = step.inputs[0] if step.kind is Kind.GATHER else step
    makers = sequence.subplans if sequence.title == "Sequence" else (step,)
    return bool(makers) and all(each.kind is Kind.PRODUCER for each in makers)
