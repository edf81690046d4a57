"""What the judge, the template and the child share: their words, and the framing of their messages."""

import builtins
from os import read, write
from typing import Any, NamedTuple

# The file names under which code is compiled. A traceback shows by them whose code failed.
SOLUTION = "<solution>"
PREAMBLE = "<preamble>"
SETUP = "<setup>"
TEST = "<test>"

READY = b'["ready"]'

# From the judge to the template.
PROBE = b"p"
NEXT = b"n"

# A copy, so that a solution that replaces a builtin does not change the functions below.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]

HEADER = 4


class Form:
    """How the child sends a result back. Each form answers what a copy of the value could not."""

    VALUE = 0
    MEMBERS = 1  # the distinct items of an iterable
    DIGEST = 2
    REFERENCE = 3  # the value if it is small, else its digest; and the steps taken
    TRUTH = 4  # the value, and whether it is true
    TYPED = 5  # the value, and whether its type is a builtin one: numpy's True is not Python's
    NUMBER = 6  # the value, or its float if it is a number with no plain form, such as sympy's sqrt(2)
    COUNTED = 7  # the value, and the steps taken


class Hook:
    """The builtins that rewritten code calls: a reference that is being measured, and the shared judge's tests."""

    ITEMS = "__items__"
    OPERAND = "__operand__"
    EXPECTED = "__expected__"
    COMPARED = "__compared__"
    EQUAL = "__equal__"
    FAILED = "__failed__"
    BLOCK = "__test_block__"
    LEFT_OUT = "__left_out__"
    MODULE = "__standard_module__"


class ChildStatus(NamedTuple):
    """`exit_code` is negative for a signal, and None while the child lives."""

    exit_code: int | None
    cpu_seconds: float
    runnable: bool
    over_quota: bool


class SharedTests(NamedTuple):
    """The tests that a child runs beside the solution. Each piece of code is compiled, or is source."""

    setup: Any
    entries: list[tuple[str, Any]]
    program: Any
    # The solution's module name, and whether `program` imports it instead of sharing its namespace.
    module: str
    program_imports_solution: bool
    # Runs the test cases of `program`: "unittest", "pytest" or "".
    framework: str
    # The modules with which the tests compare. What loading the solution does to them is undone.
    tools: list[str]
    # Whether the tests mention `mock.ANY`, and `inspect`.
    uses_any: bool
    reads_source: bool


def frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(HEADER, "little") + payload


def send(descriptor: int, payload: bytes) -> None:
    rest = frame(payload)
    while rest:
        rest = rest[write(descriptor, rest) :]


def receive(descriptor: int, limit: int = 1 << 32) -> bytes:
    """Block until a whole frame has come. EOFError if the other end goes first, or announces more than `limit`."""
    size = int.from_bytes(_exactly(descriptor, HEADER), "little")
    if size > limit:
        raise EOFError
    return _exactly(descriptor, size)


def take(incoming: bytearray, limit: int) -> bytes | None:
    """Remove the first frame from `incoming`, if it is whole. ValueError if it announces more than `limit`."""
    if len(incoming) < HEADER:
        return None
    end = HEADER + int.from_bytes(incoming[:HEADER], "little")
    if end > HEADER + limit:
        raise ValueError("a message is too long")
    if len(incoming) < end:
        return None
    payload = bytes(incoming[HEADER:end])
    del incoming[:end]
    return payload


def _exactly(descriptor: int, size: int) -> bytes:
    parts = []
    while size:
        part = read(descriptor, size if size < 1 << 18 else 1 << 18)
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
