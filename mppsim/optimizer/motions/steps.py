"""Ending each tree where its rows are wanted."""

from msgspec.structs import replace

from mppsim.optimizer.motions.distribute import Distributor
from mppsim.optimizer.placement import COORDINATOR, Where
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.build import shared_scan
from mppsim.plan.expressions import Column, columns_in
from mppsim.plan.nodes import MotionKind, Node, Site, Step
from mppsim.plan.query import Change
from mppsim.plan.tables import Policy, Table
from mppsim.plan.tree import below_projections, descendants, output_ids


class StepMaker:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._distributor = Distributor(planning)
        self._mover = self._distributor.mover

    def preparing(self, node: n.Share | n.SetParameters) -> Step:
        if type(node) is n.Share:
            rows = self._distributor.distribute(node.input, output_ids(node.input), True)
            return self._sharing(replace(node, input=rows))
        wanted = columns_in(*node.columns)
        rows = self._distributor.distribute(node.input, wanted, False)
        return Step(replace(node, input=self._mover.move(MotionKind.ANNOUNCE, rows, wanted)), None)

    def returning(self, root: Node, columns: tuple[Column, ...]) -> Step:
        rows = self._distributor.distribute(root, columns_in(*columns), True)
        return Step(self._mover.to_coordinator(rows, columns_in(*columns)), Site.COORDINATOR)

    def changing(self, root: Node, columns: tuple[Column, ...], change: Change) -> list[Step]:
        table = change.table
        rows = self._distributor.distribute(root, columns_in(*columns), False)
        if table.distribution.policy is Policy.REPLICATED:
            # From one sender, so that every copy of the table has its rows in the same order.
            rows = self._mover.to_coordinator(rows, columns_in(*columns))
        has_moved = any(type(node) is n.Motion for node in descendants(rows))
        if not change.deletes:
            return [self._inserting(rows, columns, table)]
        if not change.inserts:
            return [self._deleting(rows, columns, table, has_moved)]
        unique = tuple(dict.fromkeys(columns))
        kept = n.Project(rows, unique, unique, rows=rows.rows)
        share = n.Share(kept, self._planning.ids.number(), "updated", rows=rows.rows)
        old = shared_scan(share, columns[-2:], self._planning.ids)
        new = shared_scan(share, columns[:-2], self._planning.ids)
        return [
            self._sharing(share),
            self._deleting(old, old.columns, table, has_moved),
            self._inserting(new, new.columns, table),
        ]

    def _sharing(self, share: n.Share) -> Step:
        placement = self._planning.placements(share.input)
        on_segments = placement.is_on_segments
        self._planning.placements.shares[share.share] = placement if on_segments else COORDINATOR
        return Step(share, Site.SEGMENTS if on_segments else Site.COORDINATOR)

    def _inserting(self, rows: Node, columns: tuple[Column, ...], table: Table) -> Step:
        wanted, distribution = columns_in(*columns), table.distribution
        if distribution.policy is Policy.HASH:
            rows = self._mover.hashed_by([columns[at] for at in distribution.columns], rows, wanted)
        elif distribution.policy is Policy.REPLICATED:
            rows = self._mover.move(MotionKind.BROADCAST, rows, wanted)
        elif not (isinstance(series := below_projections(rows), n.Series) and series.split):
            # Rows that are on segments already may be there unevenly.
            rows = self._mover.move(MotionKind.REDISTRIBUTE, rows, wanted)
        return Step(n.Insert(rows, table.oid, table.name, columns, rows=rows.rows), Site.SEGMENTS)

    def _deleting(
        self, rows: Node, columns: tuple[Column, ...], table: Table, has_moved: bool
    ) -> Step:
        segment, row_id = columns[-2:]
        if table.distribution.policy is Policy.REPLICATED:
            rows = self._mover.move(MotionKind.BROADCAST, rows, {row_id.id})
        elif has_moved or self._planning.placements(rows).where is not Where.SPREAD:
            rows = self._mover.move(MotionKind.EXPLICIT, rows, {row_id.id}, [segment])
        return Step(n.Delete(rows, table.oid, table.name, row_id, rows=rows.rows), Site.SEGMENTS)
