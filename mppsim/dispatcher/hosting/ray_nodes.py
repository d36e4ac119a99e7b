"""Joining a Ray cluster, and finding the node for each segment."""

import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from mppsim.errors import SqlError, SqlState, invalid_parameter, missing_extra
from mppsim.storage.directory import RayPlacement
from mppsim.storage.node import ROOT_VARIABLE, Holdings, survey

_CONNECT_SECONDS = 5.0


@dataclass(frozen=True)
class Node:
    id: str  # which changes whenever Ray starts there
    name: str
    address: str
    holdings: Holdings


def join(address: str) -> None:
    """Only HOST:PORT will do: given "local" or nothing, Ray would start a cluster of its own."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or ":" in host:
        raise invalid_parameter(f'the address of a Ray cluster must be HOST:PORT, not "{address}"')
    try:
        # Ray itself would keep trying for minutes.
        with socket.create_connection((host, int(port)), _CONNECT_SECONDS) as probe:
            is_loopback = ipaddress.ip_address(probe.getpeername()[0]).is_loopback
    except OSError as error:
        message = f"could not reach Ray at {address}: {error.strerror or error}"
        hint = 'Start it with "ray start"; see doc/scale.md.'
        raise SqlError(SqlState.CONNECTION_FAILURE, message, hint=hint) from None
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_loopback:  # or Ray swaps it for the address that routes to a public DNS server
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray  # which reads those variables
    except ImportError:
        raise missing_extra("ray", "ray") from None
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        message = f"could not join Ray at {address}: {error}"
        raise SqlError(SqlState.CONNECTION_FAILURE, message) from None
    signal.signal(signal.SIGTERM, on_terminate)  # Ray has put its own in place


@contextmanager
def explained(who: str) -> Iterator[None]:
    """Turns Ray's errors into ours."""
    from ray.exceptions import RayError, RayTaskError

    try:
        yield
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        last_line = str(cause).strip().rpartition("\n")[2]
        raise SqlError(SqlState.CONNECTION_FAILURE, f"{who} failed: {last_line}") from None


def pinned_to(node_id: str) -> dict[str, Any]:
    """Options for a task or an actor. It books no CPU, so it never waits for one."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, False)}


def live_nodes(cluster: str) -> list[Node]:
    """Those that Ray was told have CPUs, with what each holds of `cluster`."""
    import ray
    from ray.exceptions import NodeDiedError, TaskUnschedulableError

    found = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(max_calls=1)(survey)
    surveys = [task.options(**pinned_to(node["NodeID"])).remote(cluster) for node in found]
    nodes = []
    for node, holdings in zip(found, surveys, strict=True):
        name, address = node["NodeName"], node["NodeManagerAddress"]
        # Ray lists a dead node as alive until it has missed several health checks.
        with explained(f'node "{name}"'), suppress(NodeDiedError, TaskUnschedulableError):
            nodes.append(Node(node["NodeID"], name, address, ray.get(holdings)))
    if not nodes:
        raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, "no Ray node has a CPU")
    return sorted(nodes, key=lambda node: (node.name, node.holdings.directory))


def home_of(content: int, nodes: list[Node], known: RayPlacement | None) -> Node:
    """New segments go round the nodes; old ones to their files, which nodes may share."""
    if known is not None:
        nodes = [node for node in nodes if content in node.holdings.segments]
        if not nodes:
            raise SqlError(
                SqlState.UNDEFINED_FILE,
                f"no Ray node has the files of segment {content}, "
                f'which were on node "{known.nodes[content]}"',
                hint=f'Start Ray there, with "{known.cluster}" in its {ROOT_VARIABLE}.',
            )
    return nodes[content % len(nodes)]
