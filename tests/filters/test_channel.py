from mppsim.filters.channel import Channel, ChannelState


def test_a_duplicate_does_not_stand_in_for_a_missing_producer():
    channel = Channel(producers=2)
    channel.count(0)
    assert not channel.wants(0)
    channel.count(0)
    assert not channel.all_reported
    channel.count(1)
    assert channel.all_reported


def test_subscribers_are_served_once_in_order_and_late_ones_at_once():
    channel = Channel(producers=1)
    for segment in (2, 0, 2, 1):
        channel.subscribe(segment)
    channel.unsubscribe(1)
    assert channel.take_served() == []
    channel.finish(ChannelState.COMPLETE)
    assert channel.take_served() == [2, 0]
    channel.subscribe(3)
    assert channel.take_served() == [3]


def test_the_first_outcome_stands():
    channel = Channel(producers=2)
    channel.finish(ChannelState.CANCELLED)
    channel.finish(ChannelState.COMPLETE)
    assert channel.state is ChannelState.CANCELLED
    assert not channel.wants(1)
