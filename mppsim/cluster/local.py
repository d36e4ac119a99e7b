"""A cluster that lives as long as a Python object."""

import os
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path

from mppsim.cluster.connection import Connection
from mppsim.cluster.launch import (
    Plugins,
    cluster_dsn,
    running_state,
    start_coordinator,
    stop_coordinator,
)
from mppsim.storage.directory import ClusterState


class Cluster(Connection):
    """Starts a coordinator and its segments, and connects to them.

    `plugins` are Python files that add filter kinds, framings or give-up rules.

    The processes stop on `close`, and at the latest when this process ends. The data is deleted
    then, unless `data_dir` says where to keep it. A new cluster has 3 segments by default, each
    on an emulated host of its own; `link` is written as for tc netem: "rate 1gbit delay 1ms".
    With `ray`, the HOST:PORT of a running Ray cluster, the segments run on its nodes.
    `memory`, such as "4GB" or a number of bytes, is what all the processes on a machine may use.
    """

    def __init__(
        self,
        segments: int | None = None,
        *,
        hosts: int | None = None,
        plugins: Plugins = (),
        link: str | None = None,
        port: int = 0,
        data_dir: str | os.PathLike[str] | None = None,
        ray: str | None = None,
        memory: str | int | None = None,
    ) -> None:
        throwaway = data_dir is None
        with ExitStack() as cleanup:
            if data_dir is None:
                data_dir = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mppsim-"))
            self.data_dir = Path(data_dir).absolute()
            coordinator = start_coordinator(
                self.data_dir,
                tied=True,
                segments=segments,
                hosts=hosts,
                link=link,
                port=port,
                ray=ray,
                memory=memory,
                throwaway=throwaway,
                plugins=plugins,
            )
            cleanup.callback(stop_coordinator, coordinator)
            super().__init__(cluster_dsn(self.data_dir))
            self._stop = weakref.finalize(self, cleanup.pop_all().close)

    @property
    def state(self) -> ClusterState:
        """The coordinator's and the segments' process ids and ports."""
        return running_state(self.data_dir)

    def connect(self) -> Connection:
        """Another connection, with its own settings and transaction."""
        return Connection(self.dsn)

    def close(self) -> None:
        super().close()
        self._stop()
