"""Read the state of another process."""

import os

# Bound now: the fixed world later replaces the clock.
from time import clock_gettime


def cpu_seconds(pid: int) -> float:
    # The kernel's number for that process's CPU clock, as clock_getcpuclockid computes it.
    return clock_gettime((~pid << 3) | 2)


def threads(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []


def is_runnable(pid: int) -> bool:
    """Whether a thread is running, or is held up by the machine: it waits for a processor or a disk, or is stopped."""
    return any(_state(pid, thread) in (b"R", b"D", b"T") for thread in threads(pid))


def _state(pid: int, thread: str) -> bytes:
    try:
        with open(f"/proc/{pid}/task/{thread}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()[0]
    except (OSError, IndexError):
        return b""
