"""What a solution may do, as tables. The mechanisms are in `launch` and `lockdown`.

Names that an architecture lacks (`open` on arm64) are skipped there. The numbers are the same on x86-64 and arm64.
"""

import errno
from typing import NamedTuple


class When(NamedTuple):
    """A condition on one argument of a call: `argument & mask == value`."""

    argument: int
    value: int
    mask: int = 0xFFFF_FFFF


class Rule(NamedTuple):
    """Calls, why they are listed, and alternatives of which one must hold in full (none: always)."""

    calls: str
    reason: str
    any_of: tuple[tuple[When, ...], ...] = ()


def _one_of(argument: int, *values: int, mask: int = 0xFFFF_FFFF) -> tuple[tuple[When, ...], ...]:
    return tuple((When(argument, value, mask),) for value in values)


_ACCESS, _WRITE_ONLY, _READ_WRITE, _CREATE, _TRUNCATE = 0o3, 0o1, 0o2, 0o100, 0o1000
_THREAD = 0x0001_0900  # CLONE_THREAD | CLONE_SIGHAND | CLONE_VM
_NAMESPACES = 0x7E02_0000
_WHOLE = 0xFFFF_FFFF_FFFF_FFFF
_AF_UNIX = _SOCK_STREAM = 1
_RLIMIT_DATA, _RLIMIT_STACK = 2, 3

ALLOWED = (
    Rule("read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3", "its own descriptors"),
    Rule("mmap munmap mremap mprotect madvise brk mbind", "memory, bounded by the address-space limit"),
    Rule(
        "stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64",
        "imports look for files before they open them",
    ),
    Rule("getcwd chdir fchdir umask", "its own working folder"),
    Rule("futex set_robust_list set_tid_address rseq gettid sched_yield sched_getaffinity getcpu", "threads"),
    Rule("clone", "a thread, never a process or a namespace", _one_of(0, _THREAD, mask=_THREAD | _NAMESPACES)),
    Rule(
        "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack pause "
        "alarm setitimer getitimer restart_syscall",
        "handlers and timers, which reach only itself",
    ),
    Rule("clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep times getrusage", "locks and waits"),
    Rule(
        "getpid getppid getuid geteuid getgid getegid uname sysinfo getrandom getrlimit", "libraries start with these"
    ),
    Rule(
        "pipe pipe2 eventfd2 poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
        "sendto recvfrom getsockname getpeername getsockopt shutdown",
        "asyncio talks to itself",
    ),
    Rule(
        "socketpair",
        "streams only: a datagram socket could send to any named socket on the machine",
        ((When(0, _AF_UNIX), When(1, _SOCK_STREAM, 0xF)),),
    ),
    Rule("fcntl", "duplicates, flags and SQLite's locks; no leases or signal owners", _one_of(1, *range(7), 1030)),
    Rule("listxattr llistxattr", "shutil asks before it copies a file"),
    Rule("ioctl", "FIONREAD, FIONBIO, FIONCLEX and FIOCLEX", _one_of(1, 0x541B, 0x5421, 0x5450, 0x5451)),
    Rule(
        "prlimit64",
        "read its own limits, or set its stack; a lower CPU limit would fake a kill from outside",
        ((When(0, 0), When(2, 0, _WHOLE)), (When(0, 0), When(1, _RLIMIT_STACK))),
    ),
    Rule("exit exit_group", "it may end"),
)


def _opening(flags: int) -> tuple[tuple[When, ...], ...]:
    return _one_of(flags, 0, mask=_TRUNCATE) + _one_of(flags, _WRITE_ONLY, _READ_WRITE, mask=_ACCESS)


_NO_BLIND_TRUNCATION = "Landlock decides where; before its version 3 it misses O_TRUNC on a file opened to read"
WITH_LANDLOCK = (
    Rule("open", _NO_BLIND_TRUNCATION, _opening(1)),
    Rule("openat", _NO_BLIND_TRUNCATION, _opening(2)),
    Rule(
        "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync",
        "Landlock keeps these in the scratch folder",
    ),
)

_READ_ONLY = "nothing else would keep a write in the scratch folder"
WITHOUT_LANDLOCK = (
    Rule("open", _READ_ONLY, _one_of(1, 0, mask=_ACCESS | _CREATE | _TRUNCATE)),
    Rule("openat", _READ_ONLY, _one_of(2, 0, mask=_ACCESS | _CREATE | _TRUNCATE)),
)

JUDGE_ALSO = (
    Rule("recvmsg", "the judge is handed each child's socket"),
    Rule("prlimit64", "it limits its own memory for each sample", ((When(0, 0), When(1, _RLIMIT_DATA)),)),
)

# Every call that no table above allows fails with DEFAULT_ERROR. A test holds this list against them.
DEFAULT_ERROR = errno.EPERM
NEVER = (
    Rule("socket connect bind listen accept accept4 sendmsg sendmmsg", "no network, and no passing of descriptors"),
    Rule("fork vfork execve execveat", "no other process, so nothing outlives the child"),
    Rule("kill tkill tgkill rt_sigqueueinfo pidfd_open pidfd_send_signal timer_create", "no signal to anyone"),
    Rule("ptrace process_vm_readv process_vm_writev perf_event_open", "no look into another process"),
    Rule("io_uring_setup bpf userfaultfd", "work done for it by the kernel would pass seccomp by"),
    Rule(
        "chmod fchmod fchmodat chown fchown fchownat utime utimes utimensat setxattr fsetxattr truncate flock",
        "Landlock does not cover these, or not in every version",
    ),
    Rule("link linkat symlink symlinkat mknod mknodat", "the scratch folder holds plain files and folders only"),
    Rule("memfd_create shmget msgget semget mq_open fallocate add_key", "memory that no limit would count"),
    Rule("prctl setsid setuid unshare setns mount chroot personality", "no change to its own confinement"),
    Rule("setpriority sched_setaffinity sched_setscheduler", "no hold on the machine's scheduling"),
)
PRETEND_MISSING = (Rule("clone3 openat2", "seccomp cannot read their flags; on ENOSYS libc uses the older call"),)

# Readable besides the interpreter's and the libraries' own folders.
SYSTEM_PATHS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo")

MB = 1024 * 1024
# Recursion through C, as with lru_cache, takes up to 1 KB a level, depending on how Python was built. Only the part
# that is used counts as memory. Linux always leaves 128 MB free below a stack.
STACK_BYTES = 120 * MB
THREAD_STACK_BYTES = 8 * MB
FILE_BYTES = 16 * MB
OPEN_FILES = 64
# Checked from outside, at every probe.
SCRATCH_BYTES = 32 * MB
SCRATCH_ENTRIES = 4096
THREADS = 256
UNPRIVILEGED_ID = 65534
