"""What a trace shows of one exchange, and a prediction gives: its phases and its bytes."""

from typing import NamedTuple


class Times(NamedTuple):
    """Milliseconds; None where a trace has none."""

    build_ms: float | None  # from the first producer's start to the last part published
    pickup_ms: float | None  # from there to the last fold
    delivery_ms: float | None  # from there to the last receipt
    total_ms: float | None


class Volume(NamedTuple):
    """Bytes of parts and filters, without the messages' headers."""

    bytes_in: int  # to the coordinator
    bytes_out: int
