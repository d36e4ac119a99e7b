"""python -m netem --listen PORT --to HOST:PORT SPEC"""

import argparse
import contextlib
import socket
import sys

from netem.link import Link, parse_link
from netem.proxy import Proxy


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise argparse.ArgumentTypeError(f'"{text}" is not PORT or HOST:PORT')
    return host.strip("[]") or "127.0.0.1", int(port)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m netem", description="A TCP proxy with the rate and delay of a slower link."
    )
    parser.add_argument(
        "--listen",
        type=_address,
        required=True,
        metavar="[HOST:]PORT",
        help="where clients connect; loopback unless HOST is given, and 0 picks a free port",
    )
    parser.add_argument(
        "--to", type=_address, required=True, metavar="HOST:PORT", help="the server"
    )
    parser.add_argument("spec", nargs="+", metavar="SPEC", help='such as "rate 1gbit delay 1ms"')
    arguments = parser.parse_args()
    try:
        link = parse_link(" ".join(arguments.spec)) or Link()
    except ValueError as error:
        sys.exit(f"netem: invalid link. {error}")
    try:
        listener = socket.create_server(arguments.listen)
    except OSError as error:
        sys.exit(f"netem: could not listen on port {arguments.listen[1]}: {error.strerror}")
    host, port = listener.getsockname()
    print(f"listening on {host}:{port}", flush=True)
    with listener, contextlib.suppress(KeyboardInterrupt):
        Proxy(link, arguments.to).serve(listener)


if __name__ == "__main__":
    main()
