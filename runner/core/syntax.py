"""Parse Python that nobody has vetted, and say which names it reads, defines and changes."""

import ast
import math
import os
import re
import symtable
import threading
import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any

# What parsing or compiling raises for text that is not Python, or is nested too deeply.
NOT_PYTHON = (SyntaxError, ValueError, OverflowError, SystemError, RecursionError, MemoryError)
MAX_CHARACTERS = 2_000_000
# Parsing takes up to 750 bytes for each word or symbol.
_MAX_TOKENS = 400_000
_TOKEN = re.compile(r"\w+|\S")
# On some versions of Python 3.11, two threads that parse at once can raise SystemError.
_parsing = threading.RLock()
# A fork waits for its turn, or the child would inherit the lock held.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_parsing.acquire, after_in_parent=_parsing.release, after_in_child=_parsing.release)

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NAMED = (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def excess(*sources: str) -> str | None:
    """Why these are too much to parse, as in "more than 400,000 words and symbols", or None."""
    size = sum(map(len, sources))
    if size > MAX_CHARACTERS:
        return f"{size:,} characters, and at most {MAX_CHARACTERS:,} are read"
    if size > _MAX_TOKENS and next(islice(_TOKEN.finditer("\n".join(sources)), _MAX_TOKENS, None), None):
        return f"more than the {_MAX_TOKENS:,} words and symbols that are read"
    return None


def parse(source: str) -> list[ast.stmt]:
    """Raises one of NOT_PYTHON. A warning, as of an invalid escape, is the author's concern."""
    if too_much := excess(source):
        raise SyntaxError(f"it has {too_much}")
    with _parsing, warnings.catch_warnings(action="ignore"):
        return ast.parse(source).body


def parse_or_none(source: str, longest: int = MAX_CHARACTERS) -> list[ast.stmt] | None:
    try:
        return parse(source) if len(source) <= longest else None
    except NOT_PYTHON:
        return None


def parse_and_check(source: str) -> list[ast.stmt]:
    """As `parse`, and also raises for what only the compiler notices, such as a `return` outside a function."""
    body = parse(source) if source else []
    if body:
        with _parsing, warnings.catch_warnings(action="ignore"):
            compile(_without_finally(source) if "finally" in source else source, "test", "exec", dont_inherit=True)
    return body


def _without_finally(source: str) -> ast.Module:
    """The compiler copies a `finally` block for each way out of its `try`, so a few nested ones take gigabytes."""
    tree = ast.Module(parse(source), [])
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Try | ast.TryStar) and node.finalbody:
            node.body, node.finalbody = node.body + node.finalbody, [ast.copy_location(ast.Pass(), node)]
    return tree


@dataclass(frozen=True, slots=True)
class Mentions:
    """The names in a piece of syntax. `free` are read and not bound there; `called` has inner calls first."""

    free: frozenset[str]
    bound: frozenset[str]
    called: tuple[str, ...]
    dotted: frozenset[str]


def mentions(*trees: ast.AST) -> Mentions:
    read: set[str] = set()
    bound: set[str] = set()
    dotted: set[str] = set()
    called: list[str] = []
    pending = list(trees)
    for node in pending:
        if isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
            continue
        if isinstance(node, ast.List | ast.Tuple):
            pending += node.elts
            continue
        if isinstance(node, _SCOPES):
            inner = mentions(*ast.iter_child_nodes(node))
            read |= inner.free | mentions(*_evaluated_outside(node)).free
            called += reversed(inner.called)
            dotted |= inner.dotted
            continue
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            called.append(node.func.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            dotted.add(node.value.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, _NAMED) and node.name:
            bound.add(node.name)
        pending += ast.iter_child_nodes(node)
    return Mentions(frozenset(read - bound), frozenset(bound), tuple(reversed(called)), frozenset(dotted))


def _evaluated_outside(scope: Any) -> list[ast.expr]:
    """The parts of a lambda or a comprehension that are evaluated before its own names exist."""
    return scope.args.defaults if isinstance(scope, ast.Lambda) else [scope.generators[0].iter]


def defined_by(statement: ast.stmt) -> frozenset[str]:
    if isinstance(statement, DEFINITIONS):
        return frozenset({statement.name})
    if isinstance(statement, ast.ImportFrom) and statement.module == "math" and statement.names[0].name == "*":
        return frozenset(name for name in vars(math) if not name.startswith("_"))
    return mentions(statement).bound


def global_names(source: str) -> set[str]:
    """The module-level names that the source reads or declares, at any depth. Raises one of NOT_PYTHON."""
    with _parsing, warnings.catch_warnings(action="ignore"):
        module = symtable.symtable(source, "<source>", "exec")
    names = set(module.get_identifiers())
    tables = module.get_children()
    for table in tables:
        names.update(table.get_globals() if isinstance(table, symtable.Function) else table.get_identifiers())
        tables += table.get_children()
    return names


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def changed_by(statement: ast.stmt) -> set[str]:
    """The names that a statement defines or changes: `root` in `root.left = x`, and `rows` in `rows.append(x)`."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    built: set[str] = set()
    for node in ast.walk(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            built |= names_in(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            # `insert(root, 5)` changes its argument, and `rows.append(x)` its object.
            call = node.value
            built |= names_in(call.func) if isinstance(call.func, ast.Attribute) else names_in(ast.Tuple(call.args))
    return built
