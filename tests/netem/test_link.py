import re

import pytest

from netem import Link, parse_link


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("  ", None),
        ("rate 1gbit delay 1ms", Link(125e6, 0.001)),
        ("delay 0.5s 250msec RATE 100Mbit", Link(12.5e6, 0.5, 0.25)),
        ("rate 2mbps", Link(2e6)),
        ("rate 8kibit", Link(1024)),
        ("rate 8000 delay 1000", Link(1000, 0.001)),
        ("loss 50% partition 2 3", Link(loss=0.5, partition=frozenset({2, 3}))),
        ("slow 2 10x rate 8bit", Link(1, slow_host=2, slowdown=10)),
    ],
)
def test_units_are_those_of_tc(text, link):
    assert parse_link(text) == link


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1gbit", 'not "1gbit"'),
        ("rate 1gbit reorder 1%", 'not "reorder"'),
        ("loss 101%", "up to 100"),
        ("loss 1% 25%", "one percentage"),
        ("partition", "takes the hosts"),
        ("partition -1", "not the number of a host"),
        ("slow 1 10x", "needs a rate or a delay"),
        ("delay 1ms slow 1 0.5x", "from 1 to"),
        ("rate", "takes one value"),
        ("rate 1 gbit", 'not "gbit"'),
        ("rate fast", '"fast" is not a rate'),
        ("rate 1gb", '"1gb" is not a rate'),
        ("rate 0mbit", "at least"),
        ("delay -1ms", '"-1ms" is not a time'),
        ("delay 1ms 1ms 25%", "optionally, a jitter"),
        ("delay 1ms delay 2ms", "twice"),
        ("delay 9999999s", "at most"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        parse_link(text)
