"""The coordinator's side of one filter: it folds the parts and pushes the result."""

import time
from collections.abc import Callable

import numpy as np

from mppsim.filters.base import DamagedFilter, Filter
from mppsim.filters.channel import Channel, ChannelState
from mppsim.filters.folds import FOLDS
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.kinds import build
from mppsim.filters.merging import merge
from mppsim.filters.sizing import Sizing
from mppsim.plan.runtime_filters import FilterSpec
from mppsim.settings import Settings
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.filter_bodies import (
    decode_filter,
    encode_bitset,
    encode_filter,
    encode_shape,
    fold_bitset,
)
from mppsim.wire.framing import Runs
from mppsim.wire.push import Push, encode_push
from mppsim.wire.sideband import Address, Flags, Header, Payload

SendPush = Callable[[int, bytes], None]  # to a segment or the coordinator; never blocks
Log = Callable[[str, int | None], None]  # a message, and the plan node that it is about


class Exchange:
    """A `Channel` with real payloads. Whatever goes wrong cancels it, and consumers fail open."""

    def __init__(
        self, address: Address, spec: FilterSpec, settings: Settings, push: SendPush, log: Log
    ) -> None:
        self._address = address
        self._settings = settings
        self._push = push
        self._log = log
        self._channel = Channel(spec.producers)
        self._rule = rule_for(Sizing(spec, settings))
        self._planned = self._rule.sizing.planned
        self._first_parts: dict[int, Filter] = {}
        self._merged: Filter | None = None  # once its shape is known
        self._outcome: tuple[Push, bytes] | None = None
        self.wire_bytes = 0
        self.fold_seconds = 0.0
        self.last_fold_at: float | None = None  # on time.monotonic()

    def subscribe(self, segment: int) -> None:
        state = "still collecting" if self._outcome is None else "complete, delivering now"
        self._trace(f"QD subscribe cond={self._address.cond} from seg{segment} (channel {state})")
        self._channel.subscribe(segment)
        self._push_outcome(self._channel.take_served())

    def unsubscribe(self, segment: int) -> None:
        self._trace(
            f"QD unsubscribe cond={self._address.cond} from seg{segment} "
            f"({len(self._channel.subscribers)} subscriber(s) before)"
        )
        self._channel.unsubscribe(segment)

    def add_part(self, segment: int, header: Header, body: Runs) -> None:
        channel, cond = self._channel, self._address.cond
        asked: list[int] = []
        try:
            if header.flags:
                self._cancel(header.flags)
            elif channel.wants(segment) and self._fold(segment, header.payload, body):
                channel.count(segment)
                if channel.all_reported:
                    asked = self._close_round()
        except DamagedFilter:
            self._log(
                f"anser: incompatible 'bloom' part for condition {cond}; cancelling channel", None
            )
            self._cancel(Flags.CANCELLED)
        except GiveUp as reason:
            self._trace(str(reason))
            self._trace(
                f"merged 'bloom' payload for condition {cond} is not worth delivering; "
                "cancelling channel"
            )
            self._cancel(Flags.CANCELLED | Flags.ABANDONED)
        self._trace_part(segment, header, body.size)
        if asked:
            self._ask_for_bitsets(asked)
        self._deliver()

    def reject_part(self, segment: int) -> None:
        cond = self._address.cond
        self._log(
            f"anser: unusable part for condition {cond} from seg{segment}; cancelling channel", None
        )
        self._cancel(Flags.CANCELLED)
        self._deliver()

    def _fold(self, segment: int, payload: str, body: Runs) -> bool:
        """Take a part in, unless it repeats one of the first round."""
        if payload == Payload.FILTER and segment in self._first_parts:
            return False
        self._imitate_delay("anser.pickup_ms_per_mb", body.size)
        started = time.monotonic()
        if self._planned is not None and self._merged is None:
            self._merged = build(self._planned)
        if self._merged is None and payload == Payload.FILTER:
            self._first_parts[segment] = decode_filter(body.dense())
        elif self._merged is not None and payload == Payload.BITSET:
            fold_bitset(body, self._merged, FOLDS[self._settings["anser.fold"]])
        else:
            raise DamagedFilter(f"unexpected payload type {payload}")
        self._count_folding(started)
        return True

    def _close_round(self) -> list[int]:
        """Every producer has reported. Returns those who have more to send."""
        if self._merged is None:
            started = time.monotonic()
            self._merged, offers = merge(self._first_parts, self._rule)
            self._count_folding(started)
            if offers:
                self._channel.ask_again(offers)
                return offers
        self._rule.after_merge(self._merged)
        if self._planned is None:
            payload, body = Payload.FILTER, encode_filter(self._merged.simplified())
        else:
            payload, body = Payload.BITSET, encode_bitset(self._merged, self._channel.producers)
        if len(body) > self._settings["anser.max_info_size"]:
            raise GiveUp(f"publish skipped: could not serialize part (size={len(body)})")
        self._finish(payload, Flags.NONE, body)
        return []

    def _ask_for_bitsets(self, segments: list[int]) -> None:
        assert self._merged is not None
        shape = self._merged.shape
        self._trace(
            f"QD sized cond={self._address.cond} kind={shape.kind} keys={shape.census.keys} "
            f"bytes={shape.size}, asking {len(segments)} producer(s)"
        )
        message = encode_push(Push(Payload.SHAPE, self._address, Flags.NONE, encode_shape(shape)))
        for segment in segments:
            self._send(segment, message)

    def _cancel(self, flags: Flags) -> None:
        if self._outcome is None:
            self._finish(Payload.BITSET, flags, np.empty(0, np.uint8))

    def _finish(self, payload: Payload, flags: Flags, body: np.ndarray) -> None:
        self._channel.finish(ChannelState.CANCELLED if flags else ChannelState.COMPLETE)
        push = Push(payload, self._address, flags, body)
        self._outcome = push, encode_push(push)
        self._merged, self._first_parts = None, {}

    def _deliver(self) -> None:
        if self._outcome is not None:
            served = self._channel.take_served()
            self._trace(f"QD delivering cond={self._address.cond} to {len(served)} subscriber(s)")
            self._push_outcome(served)

    def _push_outcome(self, segments: list[int]) -> None:
        for segment in segments:
            assert self._outcome is not None
            push, message = self._outcome
            self._imitate_delay("anser.push_ms_per_mb", len(push.body))
            self._trace(
                f"QD pushed cond={self._address.cond} type={push.payload} "
                f"bytes={len(push.body)} cancelled={bool(push.flags):d}"
            )
            self._send(segment, message)

    def _send(self, segment: int, message: bytes) -> None:
        self.count_bytes(segment, len(message))
        self._push(segment, message)

    def count_bytes(self, segment: int, size: int) -> None:
        if segment != COORDINATOR:
            self.wire_bytes += size

    def _count_folding(self, started: float) -> None:
        self.last_fold_at = time.monotonic()
        self.fold_seconds += self.last_fold_at - started

    def _imitate_delay(self, setting: str, size: int) -> None:
        if self._settings[setting]:
            time.sleep(self._settings[setting] / 1000 * size / 2**20)

    def _trace_part(self, segment: int, header: Header, size: int) -> None:
        channel, cond = self._channel, self._address.cond
        claim = f"part {header.part} of {header.total}"
        if segment == COORDINATOR:
            origin = f"local bloom part cond={cond} ({claim})"
        else:
            origin = f"bloom part cond={cond} from seg{segment} (says {claim})"
        self._trace(
            f"QD {origin} {len(channel.reported)}/{channel.producers} "
            f"bytes={size} -> {channel.state}"
        )

    def _trace(self, message: str) -> None:
        if self._settings["anser.debug"]:
            self._log(f"anser: {message}", None)
