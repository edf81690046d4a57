"""The clean process that children are forked from. It never holds a task, a reply or a secret.

It hands the judge the socket of a fresh child, answers probes about that child, and replaces it on request.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import contextlib
import gc
import marshal
import os
import struct
import sys
from os import _exit
from typing import NoReturn

from runner.sandbox import policy, processes, protocol, scratch, world
from runner.sandbox.child import CHANNEL, Child
from runner.sandbox.lockdown import Confinement, Lockdown, set_stack_limit
from runner.sandbox.protocol import SOLUTION
from runner.sandbox.steps import compile_counted

_ROUNDS = 12
_PROGRAM = """
def f(items):
    out = []
    for item in sorted(items):
        out.append((item, str(item).lower().split(), {item: 0.5}, {item}))
    return out[len(items)] if len(items) > 2 else out
"""
_SCRIPT = "print(*map(int, input().split()))"
_CONTROL = policy.OPEN_FILES - 1

# What solutions import most, loaded once instead of in every child.
_PRELOADED = ("bisect", "cmath", "collections", "functools", "heapq", "itertools", "math", "re", "string", "typing")
# What the preambles of task sets import. They make every fork slower, so only such tasks get a template with them.
_FOR_PREAMBLES = ("array", "copy", "datetime", "decimal", "fractions", "io", "json", "random", "statistics")
_real_pid = os.getpid
_real_parent = os.getppid


def _rehearse(child: Child, with_files: bool) -> None:
    """Take the Child through jobs of our own, so that a fork finds its code specialised and the caches filled.

    Each page that a fork writes to is copied, and that is most of what a short test costs.
    """

    def leave(status: int) -> NoReturn:
        raise EOFError

    program = [(SOLUTION, compile_counted(_PROGRAM, SOLUTION))]
    calls = [("evaluate", compile(f"lambda: f({items})", "", "eval"), ()) for items in ([2, 1], [3, 2, 1])]
    script = ("run_script", [(SOLUTION, compile_counted(_SCRIPT, SOLUTION))], b"1 2\n", False)
    job = [(0, 0, 10_000, 1.0, program), ("allow", 10_000, 1.0), *calls, *[script] * with_files]
    requests = b"".join(protocol.frame(marshal.dumps(message)) for message in job)
    # A script replaces the first of these, and at its end shuts down the second, which some Pythons have loaded.
    set_aside = {name: sys.modules.pop(name) for name in sys.modules.keys() & {"__main__", "threading"}}
    null = os.dup(0)
    for _ in range(_ROUNDS):
        ours, theirs = _socket.socketpair()
        os.dup2(theirs.fileno(), CHANNEL)
        ours.sendall(requests)
        ours.shutdown(_socket.SHUT_WR)
        with contextlib.suppress(EOFError):
            child.serve(lambda memory, seconds: None, leave)
        ours.close()
        theirs.close()
    for number in (0, 1, CHANNEL):
        os.dup2(null, number)
    os.closerange(world.SCRATCH_DESCRIPTOR + 1, _CONTROL)
    os._exit = _exit
    sys.modules.update(set_aside)
    del sys.modules["solution"].f


def main(descriptor: int) -> None:
    if sys.version_info >= (3, 14) and set_stack_limit():
        # These Pythons keep to the stack that they found when they started.
        os.execv(sys.executable, sys.orig_argv)
    settings, name, parents, cores, for_preambles = marshal.loads(protocol.receive(0))
    control = _socket.socket(fileno=_arrange_descriptors(descriptor))
    confinement = Confinement(*settings)
    try:
        lockdown = Lockdown(confinement)
        folder = scratch.create(name, parents)
    except OSError as error:
        control.send(marshal.dumps(str(error)))
        return
    try:
        _serve(control, lockdown, _prepare(lockdown, confinement, folder, for_preambles), folder, cores)
    except OSError as error:
        with contextlib.suppress(OSError):
            control.send(marshal.dumps(str(error)))
    finally:
        scratch.empty(folder)
        os.rmdir(folder)
    os._exit(0)


def _arrange_descriptors(control: int) -> int:
    """Give every child the same numbers: 0 and 1 lead nowhere, and two more are reserved for it."""
    kept = os.dup2(control, _CONTROL)
    if control != kept:
        os.close(control)
    null = os.open(os.devnull, os.O_RDWR)
    for number in (0, CHANNEL, world.SCRATCH_DESCRIPTOR):
        os.dup2(null, number)
    _open_streams()
    return kept


def _open_streams() -> None:
    """As Python opens them for a script whose input and output are files."""
    for descriptor, name, mode in ((0, "stdin", "r"), (1, "stdout", "w")):
        stream = open(descriptor, mode, errors="surrogateescape", newline="\n", closefd=False)  # noqa: SIM115
        vars(sys).update({name: stream, f"__{name}__": stream})


def _prepare(lockdown: Lockdown, confinement: Confinement, folder: str, for_preambles: bool) -> Child:
    os.chdir(folder)
    opened = os.open(folder, os.O_RDONLY)
    os.dup2(opened, world.SCRATCH_DESCRIPTOR)
    os.close(opened)
    # Signal settings are inherited from whoever started the runner.
    _signal.pthread_sigmask(_signal.SIG_SETMASK, [])
    for number in (_signal.SIGCHLD, _signal.SIGALRM, _signal.SIGHUP, _signal.SIGTERM, _signal.SIGQUIT):
        _signal.signal(number, _signal.SIG_DFL)
    child = Child()
    world.fix_world(child.clock, confinement.libraries, folder)
    for name in _PRELOADED + _FOR_PREAMBLES * for_preambles:
        __import__(name)
    if for_preambles and "sortedcontainers" in confinement.libraries:
        __import__("sortedcontainers")
    _rehearse(child, with_files=bool(confinement.landlock))
    _open_streams()
    lockdown.prepare(folder)
    for name in [name for name in sys.modules if name.partition(".")[0] == "runner"]:
        del sys.modules[name]
    gc.disable()
    gc.freeze()
    return child


def _serve(control: _socket.socket, lockdown: Lockdown, child: Child, folder: str, cores: set[int]) -> None:
    template = _real_pid()
    while True:
        ours, theirs = _socket.socketpair()
        pid = lockdown.fork()
        if pid == 0:
            _run_child(child, lockdown, template, theirs, (control, ours))
        try:
            rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", ours.fileno()))
            control.sendmsg([b"N"], [rights])
            ours.close()
            theirs.close()
            while (request := control.recv(1)) == protocol.PROBE:
                # Only slow children are probed, and those should take whichever core is free.
                with contextlib.suppress(OSError):
                    os.sched_setaffinity(pid, cores)
                control.send(marshal.dumps(tuple(_status(pid, folder))))
        finally:
            os.kill(pid, _signal.SIGKILL)
            os.waitpid(pid, 0)
        if request != protocol.NEXT:
            return
        scratch.empty(folder)


def _run_child(
    child: Child, lockdown: Lockdown, template: int, channel: _socket.socket, others: tuple[_socket.socket, ...]
) -> NoReturn:
    try:
        lockdown.die_with_parent()
        if _real_parent() == template:
            os.dup2(channel.fileno(), CHANNEL)
            # The template's standard error goes to the log. A solution's is discarded, like its other output.
            os.dup2(1, 2)
            for each in (channel, *others):
                each.close()
            child.serve(lockdown.apply, _exit)
    finally:
        _exit(1)


def _status(pid: int, folder: str) -> protocol.ChildStatus:
    cpu = processes.cpu_seconds(pid)
    if ended := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        exit_code = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        return protocol.ChildStatus(exit_code, cpu, runnable=False, over_quota=False)
    over_quota = len(processes.threads(pid)) > policy.THREADS or scratch.is_overfull(folder)
    return protocol.ChildStatus(None, cpu, over_quota or processes.is_runnable(pid), over_quota)
