"""An emulated network: rate, delay, jitter and faults between hosts that share one machine.

`link.parse_link` reads a link as `tc netem` writes it. `model.LinkModel` says when a frame
arrives, given the time it is sent; it has no clock, so it also runs on a virtual one.
`network.Network` shares one model between processes: a sender stamps each frame with its arrival
time and the receiver holds it until then. `proxy` puts the model in front of any TCP server.
"""

from netem.link import Link, parse_link
from netem.model import LinkModel
from netem.network import Network

__all__ = ["Link", "LinkModel", "Network", "parse_link"]
