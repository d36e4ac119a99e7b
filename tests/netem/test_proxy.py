import contextlib
import random
import socket
import subprocess
import sys
import threading
import time

import pytest

NETEM = [sys.executable, "-m", "netem"]


@contextlib.contextmanager
def connected(spec):
    """Both ends of a connection through a proxy."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        to = f"127.0.0.1:{listener.getsockname()[1]}"
        command = [*NETEM, "--listen", "0", "--to", to, spec]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                host, port = proxy.stdout.readline().split()[-1].split(":")
                assert host == "127.0.0.1"
                with socket.create_connection((host, port)) as client, listener.accept()[0] as peer:
                    yield client, peer
            finally:
                proxy.terminate()


def test_bytes_arrive_whole_and_no_sooner_than_the_link_allows():
    data = random.Random(1).randbytes(1_000_000)
    with connected("rate 80mbit delay 30ms 10ms") as (client, server):
        start = time.monotonic()
        threading.Thread(
            target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR))
        ).start()
        assert server.makefile("rb").read() == data
        server.sendall(b"still open this way")
        assert client.recv(100) == b"still open this way"
        assert time.monotonic() - start >= 0.1 + 2 * 0.02


def test_a_sender_learns_that_its_peer_has_gone():
    with connected("rate 1gbit") as (client, server):
        client.close()
        with pytest.raises(ConnectionError):
            while True:
                server.sendall(bytes(65536))


def test_bad_arguments_get_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for spec, cause in (("rate fast", "not a rate"), ("rate 1gbit", "already in use")):
            command = [*NETEM, "--listen", port, "--to", port, spec]
            result = subprocess.run(command, capture_output=True, text=True)
            assert result.returncode == 1
            assert cause in result.stderr and "Traceback" not in result.stderr
