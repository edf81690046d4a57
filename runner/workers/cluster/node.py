"""Reach a head, and start a Ray node that contacts nothing outside its cluster.

Left alone, Ray asks three cloud metadata services where it is, even with usage reports and the dashboard turned off,
and finds its own address by looking up the route to a public DNS server. Neither has a switch.
"""

import os
import socket
import tempfile
import time
from urllib.parse import urlsplit

from runner.core.errors import InputError, SandboxError
from runner.core.privacy import public_url

_OBJECT_STORE_BYTES = 256 << 20
_SETTINGS = {
    # A lost node is noticed in about ten seconds, not in a minute.
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "3000",
    "RAY_health_check_failure_threshold": "3",
    # The sandbox limits each solution's memory; Ray would answer a hungry one by killing the whole pool.
    "RAY_memory_monitor_refresh_ms": "0",
    # One actor a node is all that is needed, not an idle interpreter for each core.
    "RAY_enable_worker_prestart": "0",
}

MISSING_RAY = "Grading on a cluster needs Ray. Install the extra mbpp-runner[ray], or add --docker."
PORT = 6379
PATIENCE_VARIABLE = "MBPP_RUNNER_RAY_PATIENCE"


def patience() -> int:
    """The seconds for which a run waits for a head that is silent, or for a cluster that has no workers."""
    text = os.environ.get(PATIENCE_VARIABLE) or "30"
    if not (text.isascii() and text.isdigit() and 0 < int(text) <= 86_400):
        raise InputError(f"{PATIENCE_VARIABLE} must be a whole number of seconds, from 1 to 86400.")
    return int(text)


def host_address() -> str:
    return socket.gethostbyname(socket.gethostname())


def scratch_folder() -> str:
    """Ray's sockets need a short path, and a read-only container may have no /tmp to write to."""
    return tempfile.mkdtemp(prefix="ray-", dir="/tmp" if os.access("/tmp", os.W_OK) else "/dev/shm")


def start(options: list[str], *, address: str, folder: str) -> None:
    """Do what `ray start OPTIONS` does. Call it before anything else imports ray."""
    keep_offline(address)
    from ray.scripts.scripts import start as ray_start

    common = [f"--node-ip-address={address}", f"--temp-dir={folder}", f"--plasma-directory={folder}"]
    common += [f"--object-store-memory={_OBJECT_STORE_BYTES}", "--dashboard-agent-listen-port=0"]
    common += ["--include-log-monitor=false"]
    try:
        ray_start.main([*common, "--disable-usage-stats", *options], standalone_mode=False)
    except Exception as error:
        raise SandboxError(f"Ray cannot start a node here: {error}") from None


def keep_offline(address: str) -> None:
    """Keep Ray from contacting outside hosts. `address` is what it is told when it asks for this machine's."""
    os.environ.update(_SETTINGS | os.environ | {"RAY_USAGE_STATS_ENABLED": "0"})
    from ray._private import node, services

    # The API server is the process that asks the metadata services. Grading has no use for it.
    _replace(node.Node, "start_api_server", lambda *_, **__: None)
    _replace(services, "node_ip_address_from_perspective", lambda *_: address)
    # Ray has read this already. The helpers that it starts read it anew, and then look up no route either.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def _replace(owner: object, name: str, value: object) -> None:
    if not hasattr(owner, name):
        raise SandboxError(f"This version of Ray has no {name}, so it cannot be kept from contacting outside hosts.")
    setattr(owner, name, value)


def split_address(address: str) -> tuple[str, int]:
    """Checked before Ray sees it, because Ray retries a wrong address for many minutes."""
    try:
        url = urlsplit(f"//{address}")
        if url.hostname and not (url.path or url.query or url.username):
            url.hostname.encode("idna")
            return url.hostname, url.port or PORT
    except ValueError:
        pass
    raise InputError(
        f"{public_url(address)!r} is not a Ray address. Give the head's HOST:PORT, such as head:{PORT}, "
        "or `auto` on a machine where `ray start` has run."
    )


def reach(address: str, *, seconds: float) -> tuple[str, str]:
    """Wait for the head. Return its numeric HOST:PORT, and the address by which it sees this machine."""
    target = split_address(address)
    deadline = time.monotonic() + seconds
    while True:
        try:
            with socket.create_connection(target, timeout=5) as connection:
                host, port = connection.getpeername()[:2]
                return f"[{host}]:{port}" if ":" in host else f"{host}:{port}", connection.getsockname()[0]
        except OSError as error:
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"No Ray head answers at {address}: {error.strerror or error}. "
                    "Start the cluster, or correct the address."
                ) from None
            time.sleep(0.25)
