"""Run a two-node Ray cluster that stays on loopback, for tests and benchmarks.

`ray start` would contact outside addresses, even with usage statistics and the dashboard off. It
finds its own address by way of a public DNS server, and its API server asks three cloud providers'
metadata services where it is and reports that statistics are off. So the address is fixed here, and
that server never starts. Accelerator detection reads only local files unless it finds a TPU.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# For the drivers too, and before they import Ray.
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, makes a node's address 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
}


@dataclass(frozen=True)
class LoopbackCluster:
    """`folder` has Ray's logs. `pid` is that of the process from which all of Ray's descend."""

    address: str
    folder: Path
    pid: int


@contextmanager
def loopback_cluster(
    python: str | Path = sys.executable, environment: Mapping[str, str] = os.environ
) -> Iterator[LoopbackCluster]:
    """Two nodes of one core each. They have no model files: the driver must send those."""
    # Not below a deep folder, since the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as folder:
        own = {"RAY_TMPDIR": folder, "TMPDIR": folder, "MAINCHARACTER_MODELS": f"{folder}/none"}
        with subprocess.Popen(
            [python, __file__],
            env={**environment, **ENVIRONMENT, **own},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
        ) as server:
            address = server.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), f"Ray did not start: {address}"
            yield LoopbackCluster(address, Path(folder), server.pid)


def _serve_until_input_ends() -> None:
    os.environ.update(ENVIRONMENT)
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    assert hasattr(Node, "start_api_server"), "Ray has changed: see what it now contacts on start"
    Node.start_api_server = lambda *_, **__: None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller ends us, by closing our input
    cluster = Cluster(enable_token_auth=False)
    node = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_log_monitor": False}
    # A lost node is noticed in seconds, and workers start on demand and at the usual priority.
    quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
    quick |= {"enable_worker_prestart": False, "prestart_worker_first_driver": False}
    quick |= {"worker_niceness": 0}
    cluster.add_node(**node, include_dashboard=False, no_monitor=True, _system_config=quick)
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()


if __name__ == "__main__":
    _serve_until_input_ends()
