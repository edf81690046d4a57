"""What runs inside the image: it records what it holds, knows its mounts, and joins the host for `--docker`."""

import hashlib
import io
import json
import os
import re
import select
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

from runner.core import source
from runner.core.text import one_line
from runner.version import __version__

NOT_IN_THE_IMAGE = (
    "agent.command needs {}, which the image does not hold. Run the spec without --docker, and then grade its replies "
    "in the image with `mbpp-runner regrade RESULTS --out DIR --docker`. Or build an image that holds your agent, and "
    "name it in MBPP_RUNNER_IMAGE."
)
_MOUNT_DATA = '-v "$PWD:/data"'


def in_image() -> bool:
    return source.IMAGE_FILE.exists()


def missing_file_advice(message: str) -> str:
    """What to add to an error that a forgotten mount would explain."""
    if in_image() and "no such file" in message:
        return f"\nA container sees only what is mounted. To show it this folder, add {_MOUNT_DATA} to `docker run`."
    if in_image() and "this is a folder" in message:
        return "\nCheck the path that follows -v: if there is no such file, Docker makes a folder of that name."
    return ""


def warn_unless_mounted(folder: Path) -> None:
    mounts = Path("/proc/self/mountinfo")
    if in_image() and (option := mount_to_add(folder, os.fsdecode(mounts.read_bytes()))):
        warning = (
            f"Warning: {folder.resolve()} is not on a mount, so what is written there is lost with the container. "
            f"Add {option} to `docker run`."
        )
        print(one_line(warning), file=sys.stderr)


def mount_to_add(folder: Path, mounts: str) -> str | None:
    """The option of `docker run` without which the folder ends with the container. `mounts` is the kernel's table."""
    folder, lasts = folder.resolve(), False
    # A mount is listed after those that it covers.
    for line in mounts.splitlines():
        fields = line.split(" ")
        root, kind = fields[3], fields[fields.index("-") + 1]
        point = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), fields[4])
        if folder.is_relative_to(point):
            # Part of a tmpfs is a folder of the host. A whole one was made for the container.
            lasts = point != "/" and (kind, root) != ("tmpfs", "/")
    if lasts:
        return None
    return _MOUNT_DATA if folder.is_relative_to("/data") else f'-v "$PWD/results:{folder}"'


def join_host(settings: str) -> None:
    """Apply what the launcher put in MBPP_RUNNER_LAUNCHED."""
    launched = json.loads(settings)
    for name in launched.get("agent_files", ()):
        if not (os.path.isfile(name) if "/" in name else shutil.which(name)):
            print("mbpp-runner:", NOT_IN_THE_IMAGE.format(repr(os.path.basename(name))), file=sys.stderr)
            sys.exit(2)
    if (spec := launched.get("stdin")) is not None:
        sys.stdin = io.TextIOWrapper(io.BytesIO(spec.encode()))
    if relay := launched.get("relay"):
        _start_relay(*relay)
    _stop_with_launcher()


def _start_relay(address: str, port: int) -> None:
    command = [sys.executable, "-P", "-m", "runner.container.relay", address, str(port)]
    # The environment holds the API key, which the relay has no use for.
    relay = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)
    assert relay.stdout is not None
    if not relay.stdout.readline():
        sys.exit(4)


def _stop_with_launcher() -> None:
    """Have the kernel send SIGTERM when the launcher closes our stdin, so that killing it also stops the run."""
    import fcntl  # The launcher imports this module too, and may be on Windows.

    if not stat.S_ISFIFO(os.fstat(0).st_mode):
        return
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGTERM)
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:
        sys.exit(130)


def _record_identity(base: str, commit: str) -> None:
    contents = source.read(source.source_files())
    lock = hashlib.sha256(contents[source.LOCK]).hexdigest()
    identity = {"version": __version__, "base": base, "lock": lock, "source": source.source_hash(contents)}
    source.IMAGE_FILE.parent.mkdir(exist_ok=True)
    source.IMAGE_FILE.write_text(json.dumps(identity, indent=2) + "\n")
    # Kept apart, because two commits with the same source make the same runtime.
    source.COMMIT_FILE.write_text(commit)


if __name__ == "__main__":
    _record_identity(*sys.argv[1:])
