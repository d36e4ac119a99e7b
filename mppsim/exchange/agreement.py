"""The end of the first round: one process has heard from every producer, and decides the rest."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np

from mppsim.exchange.bodies import FirstPart
from mppsim.exchange.framing import writable_bytes
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import process_name
from mppsim.exchange.topologies import TOPOLOGIES
from mppsim.filters.base import Census, DamagedFilter, Filter
from mppsim.filters.merging import Piece, plan_pieces


class Agreement(NamedTuple):
    """How a filter's data is to move. Each source sends a filter of its piece's shape."""

    topology: str
    pieces: tuple[Piece, ...]

    def encode(self) -> np.ndarray:
        return writable_bytes(msgspec.msgpack.encode(self))

    @classmethod
    def decode(cls, body: np.ndarray) -> "Agreement":
        try:
            agreement = _decode(body.data)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedFilter(str(error)) from None
        if agreement.topology not in TOPOLOGIES or not agreement.pieces:
            raise DamagedFilter("impossible agreement")
        return agreement


_decode = msgspec.msgpack.Decoder(Agreement).decode


class Decision(NamedTuple):
    pieces: tuple[Piece, ...]
    own: dict[int, Filter]  # what the deciding process adds to each, from the parts that it has
    merged: Filter | None  # the finished filter, if no producer has more to send
    topology: str  # for the rest of the way


def decide(me: Participant, parts: Mapping[int, FirstPart], is_star: bool) -> Decision:
    """`is_star`: the first parts came by the star. Raises GiveUp or DamagedFilter."""
    sizing = me.sizing
    shapes = {n: part.shape if isinstance(part, Filter) else part for n, part in parts.items()}
    present = {
        n: part
        for n, part in parts.items()
        if isinstance(part, Filter) and not sizing.is_count_only(part.shape)
    }
    planned = plan_pieces(shapes, sizing, has_all_data=len(present) == len(parts))
    whole = planned[0].shape._replace(
        census=reduce(Census.plus, [shape.census for shape in shapes.values()]),
        size=sum(piece.shape.size for piece in planned),
    )
    pieces, own = [], {}
    with me.folding():
        for index, (shape, contributors) in enumerate(planned):
            yet_to_send = tuple(n for n in contributors if n not in present) if shape.size else ()
            if yet_to_send and len(planned) == 1:
                me.rule.before_build(shape)
            if len(yet_to_send) < len(contributors):
                own[index] = me.bits.union(
                    shape, [present[n] for n in contributors if n in present]
                )
            pieces.append(Piece(shape, yet_to_send))
        is_complete = not any(piece.contributors for piece in pieces)
        merged = me.bits.concatenate(list(own.values()), sizing) if is_complete else None
    topology = me.spec.topology
    if me.spec.may_reroute:
        # The star's second round can only OR the bitsets of several producers.
        star_is_possible = is_star and (is_complete or len(planned) == 1 < len(parts))
        topology = me.costs.best_for_data(whole, is_complete, star_is_possible)
    me.trace(
        f"{process_name(me.process)} agreed cond={me.spec.cond} kind={whole.kind} "
        f"keys={whole.census.keys} span={whole.census.span} pieces={len(planned)} "
        f"bytes={whole.size} reach={me.spec.reach} topology={topology}"
    )
    if merged is None:
        return Decision(tuple(_with_contributor(me.process, pieces, own)), own, None, topology)
    merged = me.judge_merged(merged)
    return Decision((Piece(merged.shape, (me.process,)),), {0: merged}, merged, topology)


def _with_contributor(process: int, pieces: list[Piece], own: Mapping[int, Filter]) -> list[Piece]:
    return [
        Piece(shape, tuple(sorted({*contributors, process})) if index in own else contributors)
        for index, (shape, contributors) in enumerate(pieces)
    ]
