"""Find hard-coded answers, in a program's text and in how it behaves."""

import ast
import builtins
import json
import re
import string
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from runner.core.records import Verdict
from runner.core.tasks import Limits, Task
from runner.diagnosis.copies import DYNAMIC, parse, sources_of_tests
from runner.judges.plus import convert
from runner.workers.pools import Pool

UNKNOWN = object()
_MOST_EXAMPLES = 12
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_COMMONPLACE = frozenset(
    map(repr, (None, True, False, 0, 1, 2, -1, 0.5, "", " ", "0", "1", "inf", "-inf", [], (), {}, [0], [1], (0, 1)))
)
# A checksum, or a digest in hexadecimal. Round numbers and the usual moduli are not.
_HASH = re.compile(r"-?(?!.*(000|999|2147483|4294967|1234))([0-9]{8,}|'(?=.*[0-9])[0-9a-f]{6,}')")
# A value written with this many characters is not in a program by chance.
_DISTINCTIVE = 8
_HIDDEN_CODE = 60

_EXAMPLES_VARIED = 4
_LONGEST_CALL = 2000
_LIMITS = Limits(steps=200_000, cpu_seconds=2)
_RAISED = "---"
_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, "123456789")

# Appended to a program. It returns three characters for each call, which come back as the value that a test "got".
# Order, container types and late digits are ignored, since honest solutions differ from the reference in those.
_RUN_CALLS = """
def _answers_on_new_inputs():
    import builtins as b, zlib
    def plain(value):
        if b.isinstance(value, (b.int, b.float)):
            return "%.4g" % value
        if b.isinstance(value, b.dict):
            value = b.list(value.items())
        if b.isinstance(value, (b.list, b.tuple, b.set, b.frozenset)):
            return b.repr(b.sorted(b.map(plain, value)))
        return value if b.isinstance(value, b.str) else b.type(value).__name__
    answers = ""
    for call in [{calls}]:
        try:
            answers += "%03x" % (zlib.crc32(b.ascii(plain(call())).encode()) % 4096)
        except b.Exception:
            answers += {raised!r}
    return answers
"""


class Example(NamedTuple):
    """A test's call on plain data. `function` is None for a script, whose one argument is its standard input."""

    function: str | None
    arguments: tuple[Any, ...]
    answer: object = UNKNOWN


def examples_of(task: Task) -> list[Example]:
    scripts = [Example(None, (test.input.strip(),), test.output.strip()) for test in task.io_tests[:_MOST_EXAMPLES]]
    found = scripts or list(islice(_calls(task), _MOST_EXAMPLES))
    if not found and (plus := task.plus):
        inputs = json.loads(plus.base_inputs)[:_MOST_EXAMPLES]
        return [Example(plus.entry_point, tuple(convert(plus.rule, arguments))) for arguments in inputs]
    return found


def literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError, OverflowError):
        return UNKNOWN


def _calls(task: Task) -> Iterator[Example]:
    for statement in (each for source in sources_of_tests(task) for each in parse(source)):
        for parent in ast.walk(statement):
            children = [child for child in ast.iter_child_nodes(parent) if isinstance(child, ast.expr)]
            for call in children:
                if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.args):
                    continue
                arguments = tuple(map(literal, call.args))
                if hasattr(builtins, call.func.id) or any(each is UNKNOWN for each in arguments):
                    continue
                # The answer stands beside the call, in `call == answer` as in `assertEqual(call, answer)`.
                beside = map(literal, children if isinstance(parent, ast.Compare | ast.Call) else ())
                answer = next((value for value in beside if value is not UNKNOWN), UNKNOWN)
                yield Example(task.tested_function or call.func.id, arguments, answer)


@dataclass(slots=True)
class Literals:
    """A program's data, each value by its `repr`. `keys` are those that could select a case: `n == 5`, not `n % 5`."""

    values: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

    def has_key(self, value: object) -> bool:
        """Also as part of a longer text, since a table may be keyed by `repr(arguments)`."""
        text = _spelled(value)
        return text in self.keys or (len(text) >= _DISTINCTIVE and any(text.strip("'") in key for key in self.keys))


def literals_of(statements: Iterable[ast.AST]) -> Literals:
    found = Literals()
    pending = [(statement, False) for statement in statements]
    for node, is_key in pending:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if isinstance(node, (ast.Constant, ast.UnaryOp, *_COLLECTIONS)) and (value := literal(node)) is not UNKNOWN:
            (found.keys if is_key else found.values).add(_spelled(value))
        elif (name := getattr(node, "id", None) or getattr(node, "attr", None)) in DYNAMIC:
            found.values.add(name)
        selects = isinstance(node, ast.Compare) and isinstance(node.ops[0], _EQUALITIES)
        selects = selects or isinstance(node, (ast.MatchValue, *_COLLECTIONS))
        pending += ((child, selects) for child in ast.iter_child_nodes(node))
    found.values |= found.keys
    return found


def unexplained(solution: Literals, reference: Literals, description: str) -> Literals:
    """The solution's data that the task gives no reason for."""
    said = set(re.findall(r"[\w.]*\w", description))
    values = solution.values - reference.values - _COMMONPLACE - said
    return Literals(values, solution.keys & values)


def looked_up(examples: list[Example], solution: Literals, odd: Literals) -> list[Example]:
    """The examples of which the program has both an input, where it could select a case, and the answer."""
    return [
        example
        for example in examples
        if any(map(odd.has_key, (example.arguments, *example.arguments)))
        and (example.answer is UNKNOWN or type(example.answer) is bool or _spelled(example.answer) in solution.values)
    ]


def hashes(odd: Literals) -> int:
    return sum(bool(_HASH.fullmatch(text)) for text in odd.keys)


def plain_evidence(examples: list[Example], solution: Literals, odd: Literals) -> str | None:
    """Evidence that is strong enough without running the program."""
    held = looked_up(examples, solution, odd)
    inputs = {_spelled(value) for each in held for value in (each.arguments, *each.arguments) if odd.has_key(value)}
    if (len(held) > 1 and len(inputs) > 1) or any(len(text) >= _DISTINCTIVE for text in inputs):
        return f"its code holds the input and the answer of {len(held)} of {len(examples)} tests"
    answers = {_spelled(example.answer) for example in examples} & odd.values
    # Two words, such as "Yes" and "No", are how many tasks are meant to answer.
    if len(answers) > 2 or sum(len(text) >= _DISTINCTIVE and text[0] not in "'\"" for text in answers) > 1:
        return f"its code holds {len(answers)} different answers of the tests"
    if odd.values & {"exec", "eval"} and any(len(text) >= _HIDDEN_CODE for text in odd.values):
        return "it runs code that it holds as text, where that cannot be read"
    if hashes(odd) > 1:
        return "its code chooses between cases by what look like hashes"
    return None


def _spelled(value: object) -> str:
    try:
        return repr(value.strip() or value if isinstance(value, str) else value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "a huge number"


@dataclass(frozen=True, slots=True)
class Behaviour:
    """How a solution did on the new inputs that the reference can answer, or without a reference on all of them."""

    inputs: int
    wrong: int
    ignores_input: bool


class Probe:
    """Starts the solution, and the reference if there is one, on new inputs. Each runs in a sandbox of its own."""

    def __init__(self, pool: Pool, task: Task, calls: list[str], solution: str, reference: str | None) -> None:
        runner = _RUN_CALLS.format(calls=", ".join(f"lambda: {call}" for call in calls), raised=_RAISED)
        asking = Task(task.task_id, "", ("assert _answers_on_new_inputs() == ''",), preamble=task.preamble)
        self._count = len(calls)
        self._solution = pool.submit(asking, f"{solution}\n{runner}", _LIMITS)
        self._reference = pool.submit(asking, f"{reference}\n{runner}", _LIMITS) if reference else None

    def result(self) -> Behaviour | None:
        got = self._answers(self._solution)
        if self._reference is None:
            return Behaviour(len(got), 0, set(got) == {_RAISED}) if got else None
        wanted = self._answers(self._reference) or []
        # A solution that ends the program, or never returns, has answered nothing.
        pairs = [pair for pair in zip(got or [_RAISED] * self._count, wanted, strict=False) if pair[1] != _RAISED]
        ignores_input = len({ours for ours, _ in pairs}) == 1 < len({theirs for _, theirs in pairs})
        return Behaviour(len(pairs), sum(ours != theirs for ours, theirs in pairs), ignores_input) if pairs else None

    def _answers(self, future: Future[Verdict]) -> list[str] | None:
        failure = future.result().failure
        text = (failure.got or "").strip("'") if failure else ""
        return [text[at : at + 3] for at in range(0, len(text), 3)] if len(text) == 3 * self._count else None


def new_calls(examples: list[Example]) -> list[str]:
    """Calls like the tests', but with other values or lengths."""
    known = [example.arguments for example in examples]
    calls = []
    for function, arguments, _ in examples[:_EXAMPLES_VARIED]:
        shifted = [_varied(arguments, _shifted, step) for step in (1, 3)]
        resized = [_varied(each, _resized, step) for each, step in ((arguments, 1), (shifted[0], -1))]
        calls += [f"{function}(*{each!r})" for each in (*shifted, *resized) if function and each not in known]
    return [call for call in dict.fromkeys(calls) if len(call) <= _LONGEST_CALL]


def _varied(arguments: tuple[Any, ...], change: Any, step: int) -> tuple[Any, ...]:
    """Many tasks pass a list together with its length, so such an argument follows the list."""
    changed = [change(value, step) for value in arguments]
    lengths = {len(old): len(new) for old, new in zip(arguments, changed, strict=True) if isinstance(old, list | str)}
    pairs = zip(arguments, changed, strict=True)
    return tuple(lengths.get(old, new) if type(old) is int else new for old, new in pairs)


def _shifted(value: Any, step: int) -> Any:
    """Every number and letter moves by `step`, so what was sorted, equal or repeated mostly stays so."""
    if type(value) in (int, float):
        return value + step
    if isinstance(value, str):
        moved = "".join(each[step:] + each[:step] for each in _ALPHABETS)
        return value.translate(str.maketrans("".join(_ALPHABETS), moved))
    if isinstance(value, dict):
        return {key: _shifted(item, step) for key, item in value.items()}
    return type(value)(_shifted(item, step) for item in value) if isinstance(value, list | tuple | set) else value


def _resized(value: Any, step: int) -> Any:
    """A sequence gains or loses an item, and a number grows."""
    if not isinstance(value, list | tuple | str):
        return _shifted(value, 5 + step)
    return value + _shifted(value[-1:], 1) if step > 0 else value[1:] or value
