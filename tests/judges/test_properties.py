"""Seeded properties of the crossing from child to judge."""

import json
import pickle
from collections import Counter, OrderedDict, deque
from decimal import Decimal
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from runner.core.statuses import STATUSES
from runner.core.tasks import Limits, Task
from runner.sandbox import decoding
from runner.sandbox.protocol import frame
from runner.sandbox.values import Encoder, digest, serialise

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)

# Few distinct numbers in many types, so that equal pairs are common.
small = st.builds(
    lambda kind, n: kind(n), st.sampled_from([int, float, bool, complex, Fraction, Decimal]), st.integers(0, 2)
)
atoms = (
    small
    | st.none()
    | st.integers(-(2**80), 2**80)
    | st.floats(allow_nan=False)
    | st.fractions(max_denominator=8)
    | st.text(st.sampled_from("a\0é\ud83d\ude00😀"), max_size=3)
    | st.binary(max_size=2)
)
keys = st.recursive(
    atoms, lambda inner: st.lists(inner, max_size=2).map(tuple) | st.frozensets(inner, max_size=2), max_leaves=4
)


def containers(inner):
    items, mapping = st.lists(inner, max_size=3), st.dictionaries(keys, inner, max_size=3)
    return items | items.map(tuple) | mapping | st.sets(keys, max_size=3)


plain = st.recursive(keys, containers, max_leaves=8)
values = st.recursive(
    keys | st.builds(range, st.integers(0, 3)) | st.binary(max_size=2).map(bytearray) | st.just(float("nan")),
    lambda inner: (
        containers(inner)
        | st.lists(inner, max_size=3).map(deque)
        | st.dictionaries(keys, inner, max_size=3).map(OrderedDict)
        | st.lists(keys, max_size=3).map(Counter)
    ),
    max_leaves=8,
)


def twin(value, random):
    """A value that is nearly the same: other types of number and container, another order."""
    if isinstance(value, list | tuple):
        kind = type(value) if random.random() < 0.9 else tuple
        return kind(twin(item, random) for item in value)
    if isinstance(value, dict):
        return dict(reversed([(key, twin(item, random)) for key, item in value.items()]))
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, int):
        return random.choice([float, Fraction, Decimal, complex, int])(value)
    return value


def pairs(strategy):
    return st.tuples(strategy, strategy) | st.builds(lambda a, random: (a, twin(a, random)), strategy, st.randoms())


@seeded
@given(pairs(values))
def test_the_judge_agrees_with_python(pool, pair):
    got, expected = (f"pickle.loads({pickle.dumps(value)!r})" for value in pair)
    task = Task(1, "", [f"assert f() == {expected}"])
    verdict = pool.submit(task, f"import pickle\nf = lambda: {got}", Limits()).result()
    first, second = (pickle.loads(pickle.dumps(value)) for value in pair)
    assert verdict.status == ("passed" if first == second else "wrong_answer")


@seeded
@given(pairs(plain))
def test_digests_are_equal_just_when_values_are(pair):
    assert (digest(pair[0]) == digest(pair[1])) == (pair[0] == pair[1])


def test_digests_of_floats_are_those_of_the_numbers_that_they_equal():
    assert digest([1, 2.0, -0.0, 1e22]) == digest([True, 2, 0, 10**22])
    assert len({digest([1, last]) for last in (2.0, 2.5, 1e23, 10**23, float("inf"))}) == 5


def test_digests_tell_rows_of_text_apart():
    shapes = [[("a", "b")], [("a",), ("b",)], [("a\0b",)], [["a", "b"]], ["a", "b"], ["a\0b"], [("ab", "")], [(), ()]]
    assert len(set(map(digest, shapes))) == len(shapes)


@seeded
@given(plain)
def test_a_value_crosses_with_its_type(value):
    crossed = decoding.decode(decoding.parse(serialise(["value", Encoder().encode(value)]))[1])
    assert (crossed, type(crossed)) == (value, type(value))


words = st.sampled_from([*decoding._CONTAINERS, *decoding._OBJECTS, "opaque", "object", "str", "float32", "1e999999"])
scalars = words | st.none() | st.integers(-3, 10**12) | st.floats() | st.text(max_size=3)
trees = st.recursive(
    scalars,
    lambda inner: (
        st.builds(lambda tag, rest: [tag, *rest], words, st.lists(inner, max_size=4)) | st.lists(inner, max_size=3)
    ),
    max_leaves=10,
)
messages = st.builds(
    lambda kind, rest: frame(json.dumps([kind, *rest]).encode()),
    st.sampled_from(["value", "value", "value", "digest", "raised", "steps", "slept", "ready", "refused"]),
    st.lists(trees, max_size=3),
)
deep = st.just(frame(b'["value",' + b"[" * 100_000))
noise = st.lists(messages | st.binary(max_size=20) | st.binary(max_size=20).map(frame) | deep, min_size=1, max_size=4)


@settings(seeded, max_examples=200)
@given(noise, st.sampled_from(["f() == 'secret'", "sorted(f()) == ['secret']", "math.isclose(f(), 12345.678)"]))
def test_any_bytes_from_a_child_give_a_failing_verdict(pool, parts, condition):
    code = f"import os\ndef f():\n    os.write(3, {b''.join(parts)!r})\n    os._exit(0)"
    verdict = pool.submit(Task(1, "", [f"assert {condition}"]), code, Limits()).result()
    assert verdict.status in set(STATUSES) - {"passed"}
    assert not verdict.failure.by_clock
