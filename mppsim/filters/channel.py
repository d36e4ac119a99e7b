"""The coordinator's state machine for one filter. It sees neither payloads, sockets nor clocks."""

from collections.abc import Iterable
from enum import StrEnum


class ChannelState(StrEnum):
    """The values are the last word of Anser's log line for a part."""

    COLLECTING = "collecting"
    COMPLETE = "complete"
    CANCELLED = "cancelled"


class Channel:
    """Who has reported, and who waits. Processes are named by their segment numbers.

    For each part that it `wants`, the caller folds the part and calls `count`. Once `all_reported`
    it calls `finish`, or `ask_again` for a second round. After any event, `take_served` says to
    whom the outcome must now be pushed.
    """

    def __init__(self, producers: int) -> None:
        self.producers = producers
        self.state = ChannelState.COLLECTING
        self.reported: set[int] = set()  # not a count, which a duplicate would fool
        self.subscribers: list[int] = []  # not served yet, in order of arrival

    def wants(self, segment: int) -> bool:
        return self.state is ChannelState.COLLECTING and segment not in self.reported

    def count(self, segment: int) -> None:
        self.reported.add(segment)

    @property
    def all_reported(self) -> bool:
        return len(self.reported) == self.producers

    def ask_again(self, segments: Iterable[int]) -> None:
        self.reported.difference_update(segments)

    def finish(self, state: ChannelState) -> None:
        """The first outcome stands."""
        if self.state is ChannelState.COLLECTING:
            self.state = state

    def subscribe(self, segment: int) -> None:
        if segment not in self.subscribers:
            self.subscribers.append(segment)

    def unsubscribe(self, segment: int) -> None:
        if segment in self.subscribers:
            self.subscribers.remove(segment)

    def take_served(self) -> list[int]:
        if self.state is ChannelState.COLLECTING:
            return []
        served, self.subscribers = self.subscribers, []
        return served
