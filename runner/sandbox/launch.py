"""Work out the confinement for this machine, and start the clean interpreters that take it on."""

import errno
import importlib.util
import logging
import marshal
import os
import platform
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.core.errors import SandboxError
from runner.core.records import SOLUTION_LIBRARIES
from runner.sandbox import policy
from runner.sandbox.policy import Rule
from runner.sandbox.protocol import frame

if TYPE_CHECKING:
    from runner.sandbox.lockdown import Confinement

# What a solution sees in os.environ, besides HOME and TMPDIR.
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PATH": "/usr/bin:/bin",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # MKL's threads would pin themselves to cores, and abort when that is refused.
    "MKL_THREADING_LAYER": "SEQUENTIAL",
    # Or each thread would reserve 64 MB of the memory limit.
    "MALLOC_ARENA_MAX": "1",
}
# These libraries otherwise pick their code, and so their rounding, by the processor's features.
_CODE_PATHS = {
    "x86_64": {
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-FMA_Usable,-FMA4_Usable",
    },
    "aarch64": {"OPENBLAS_CORETYPE": "ARMV8"},
}
# An empty list: numpy then uses only the features that every processor it runs on has.
_NUMPY_BASELINE = {"NPY_ENABLE_CPU_FEATURES": ","}
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "PYTHONHOME")
TESTED_PYTHONS = tuple((3, minor) for minor in range(11, 16))
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_API_WITH_KILL_PROCESS = 3
NO_SECCOMP_ADVICE = (
    "No solution runs unconfined. Use a Linux machine or a Docker engine with seccomp, and the image for the "
    "processor's own architecture, not an emulated one."
)

_TEST_LIBRARIES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")


def _library() -> Any:
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError) as error:
        # pyseccomp starts a program to find the library. If none can be started, this raises the real cause.
        subprocess.run([sys.executable, "-V"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
        raise SandboxError(
            f"libseccomp cannot be loaded ({error}). Install it (Debian and Ubuntu: libseccomp2), or add --docker."
        ) from None
    # libseccomp's test of what the kernel supports fails under gVisor. If seccomp is really missing, loading fails.
    if pyseccomp.get_api() < _API_WITH_KILL_PROCESS:
        pyseccomp.set_api(_API_WITH_KILL_PROCESS)
    return pyseccomp


@cache
def compile_filter(allowed: tuple[Rule, ...], architecture: str | None = None) -> bytes:
    """The program for one architecture. A call through any other ABI (x32, i386) ends the process."""
    seccomp = _library()
    token = ARCHITECTURES[architecture or platform.machine()]
    program = seccomp.SyscallFilter(seccomp.ERRNO(policy.DEFAULT_ERROR))
    program.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.KILL_PROCESS)
    # A binary tree, not a list. The kernel tries every call on a filter as it loads it, and each child loads one.
    with suppress(OSError):  # needs libseccomp 2.5
        program.set_attr(seccomp.Attr.CTL_OPTIMIZE, 2)
    if not program.exist_arch(token):
        program.add_arch(token)
        program.remove_arch(seccomp.Arch.NATIVE)
    for action, rules in ((seccomp.ALLOW, allowed), (seccomp.ERRNO(errno.ENOSYS), policy.PRETEND_MISSING)):
        for rule in rules:
            for call in rule.calls.split():
                if seccomp.resolve_syscall(token, call) < 0:
                    continue
                for conditions in rule.any_of or ((),):
                    tests = [seccomp.Arg(c.argument, seccomp.MASKED_EQ, c.mask, c.value) for c in conditions]
                    program.add_rule(action, call, *tests)
    # The kernel takes at most 32 KB of BPF, which a pipe holds; some builds of Python lack memfd_create.
    reading, writing = os.pipe()
    with open(reading, "rb") as exported:
        with open(writing, "wb") as file:
            program.export_bpf(file)
        return exported.read()


def require_linux() -> None:
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
        raise SandboxError(
            f"The sandbox needs Linux on x86-64 or arm64, and this is {platform.system()} on {platform.machine()}. "
            "Add --docker to run in the image."
        )


@cache
def warn_of_an_untested_python() -> None:
    """The counter and the fixed world lean on details that a new Python may change."""
    build = "" if sysconfig.get_config_var("Py_GIL_DISABLED") != 1 else ", free-threaded"
    if build or sys.implementation.name != "cpython" or sys.version_info[:2] not in TESTED_PYTHONS:
        logging.getLogger(__name__).warning(
            "The sandbox was never tested on this Python (%s), so a verdict may be wrong. Use CPython %s, or --docker.",
            f"{platform.python_implementation()} {platform.python_version()}{build}",
            " to ".join("{}.{}".format(*TESTED_PYTHONS[end]) for end in (0, -1)),
        )


def plan(*, never_root: bool, hidden: Iterable[Path], landlock: int | None = None) -> "tuple[Confinement, Confinement]":
    """The confinements of a child and of a judge. `landlock` caps the version used."""
    require_linux()
    warn_of_an_untested_python()
    from runner.sandbox.lockdown import Confinement, Kernel

    kernel = Kernel()
    version = kernel.landlock_version() if landlock is None else min(landlock, kernel.landlock_version())
    if not version:
        # /proc is then open to a child, and this process may hold an API key.
        kernel.hide_memory()
    rules = policy.ALLOWED + (policy.WITH_LANDLOCK if version else policy.WITHOUT_LANDLOCK)
    libraries, test_libraries = _find_libraries(SOLUTION_LIBRARIES), _find_libraries(_TEST_LIBRARIES)
    # This package holds the demo's answers.
    secret = {path.resolve() for path in (*hidden, Path(__file__).parent.parent, Path(sysconfig.get_path("purelib")))}
    readable: list[str] = []
    listable: list[str] = []
    for root in sorted(_roots(libraries | test_libraries)):
        _grant(root, secret, readable, listable)
    program = compile_filter(rules)
    child = Confinement(program, version, tuple(readable), tuple(listable), libraries, never_root, test_libraries)
    return child, child._replace(program=compile_filter(rules + policy.JUDGE_ALSO))


def _find_libraries(names: Iterable[str]) -> dict[str, str]:
    """Each importable library, and the folder that holds it."""
    found = {name: importlib.util.find_spec(name) for name in names}
    return {
        name: str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0])
        for name, spec in found.items()
        if spec and spec.origin
    }


def _roots(libraries: dict[str, str]) -> set[Path]:
    roots = [*policy.SYSTEM_PATHS, os.path.dirname(os.__file__), sysconfig.get_config_var("DESTSHARED") or ""]
    roots += [os.path.join(sys.base_prefix, "lib"), os.path.join(sys.base_exec_prefix, sys.platlibdir)]
    roots += [os.path.join(folder, name + end) for name, folder in libraries.items() for end in ("", ".libs", ".py")]
    return {Path(root).resolve() for root in roots if root and os.path.exists(root)}


def _grant(path: Path, secret: set[Path], readable: list[str], listable: list[str]) -> None:
    """Landlock cannot subtract, so a folder that holds a secret is granted entry by entry."""
    if path in secret or str(path) in readable:
        return
    if not any(path in other.parents for other in secret):
        readable.append(str(path))
    elif str(path) not in listable:
        listable.append(str(path))
        for entry in sorted(path.iterdir()):
            if not entry.is_symlink():
                _grant(entry, secret, readable, listable)


def code_paths() -> dict[str, str]:
    """The variables that make all processors of this architecture compute alike."""
    return _CODE_PATHS[platform.machine()] | _NUMPY_BASELINE


def launch(
    module: str, settings: Any, *channels: socket.socket, stderr: int | None = None
) -> "subprocess.Popen[bytes]":
    """Run `module.main(*descriptors)`. `settings` is the first frame on its standard input.

    It gets no site packages and no inherited environment, and reads nothing from the current folder.
    """
    descriptors = [each.fileno() for each in channels]
    package_home = str(Path(__file__).parents[2])
    program = (
        f"import sys; sys.path.append({package_home!r}); from {module} import main; "
        f"sys.path.pop(); main(*{descriptors})"
    )
    # No LD_BIND_NOW, though it would save each child some work: Intel's MKL, which conda's numpy uses, then fails.
    environment = ENVIRONMENT | code_paths()
    environment |= {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    process = subprocess.Popen(
        [sys.executable, "-S", "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        pass_fds=descriptors,
        env=environment,
        cwd="/",
        # Ctrl-C is for the runner, which then ends its workers in order.
        start_new_session=True,
    )
    assert process.stdin
    # If it has ended already, the first request finds that out.
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(frame(marshal.dumps(settings)))
    return process
