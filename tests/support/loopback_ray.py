"""A real Ray cluster on this machine that contacts no address but 127.0.0.1."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

_SETTINGS = {
    # Or else Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8, and listens on all.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_health_check_initial_delay_ms": "0",
}
_NODE_OPTIONS = {
    "node_ip_address": "127.0.0.1",
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
    "dashboard_agent_listen_port": 0,
    "object_store_memory": 80_000_000,
}


class LoopbackRay:
    """Each node keeps its segments in a directory of its name under `data`."""

    def __init__(self, data: Path, scratch: Path) -> None:
        from ray.cluster_utils import Cluster  # only now, for importing Ray reads the settings

        self.data = data
        self.nodes: dict[str, Any] = {}
        self.cluster = Cluster()
        self._scratch = scratch

    @property
    def address(self) -> str:
        return self.cluster.address

    def start_node(self, name: str) -> None:
        """The first is the head."""
        environment = {
            "RAY_TMPDIR": str(self._scratch),
            "MPPSIM_NODE_DATA": str(self.data / name),
        }
        # Even with the dashboard and usage reporting off, Ray starts the dashboard's process,
        # which asks cloud metadata addresses where it runs. Nothing here needs it.
        with patch.dict(os.environ, environment), patch("ray._private.node.Node.start_api_server"):
            self.nodes[name] = self.cluster.add_node(node_name=name, **_NODE_OPTIONS)

    def kill_node(self, name: str) -> None:
        """With all that runs on it, as a power cut would."""
        node = self.nodes.pop(name)
        pids = [info.process.pid for infos in node.all_processes.values() for info in infos]
        for process in [child for pid in pids for child in psutil.Process(pid).children(True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.cluster.remove_node(node, allow_graceful=False)


@contextmanager
def loopback_ray(
    data: Path, names: tuple[str, ...] = ("alpha", "beta"), check_ms: int = 500
) -> Iterator[LoopbackRay]:
    """Clusters started meanwhile inherit Ray's settings and its token.

    Ray takes a node for dead once it has missed five checks, `check_ms` apart.
    """
    settings = _SETTINGS | {"RAY_health_check_period_ms": str(check_ms)}
    with (
        tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as scratch,
        patch.dict(os.environ, settings, RAY_AUTH_TOKEN=secrets.token_hex(32)),
    ):
        ray = LoopbackRay(data, Path(scratch))
        try:
            for name in names:
                ray.start_node(name)
            yield ray
        finally:
            for name in reversed(list(ray.nodes)):
                ray.kill_node(name)
            ray.cluster.shutdown()
