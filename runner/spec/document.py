"""A spec as it was written: its data, the line of each key, and what is wrong with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runner.core.errors import InputError
from runner.core.privacy import is_harmless
from runner.files.decoding import error_at

KeyPath = tuple[str | int, ...]
MAX_DEPTH = 32
_MOST_SHOWN = 10


class Bare(str):
    """A YAML scalar with no quotes. It stays text until the schema says what it means, so `1.10` can be a name."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Mistake:
    """`if_set` replaces the cause where the key came from the command line."""

    place: KeyPath
    cause: str
    if_set: str = ""


@dataclass(frozen=True, slots=True)
class Document:
    source: str
    data: object = field(repr=False)
    lines: dict[KeyPath, int] = field(default_factory=dict, repr=False)
    # The keys that the command line gave, each with its option.
    set_by: dict[KeyPath, str] = field(default_factory=dict)

    def check(self, mistakes: Iterable[Mistake]) -> None:
        """Raise one error for all the mistakes, in the order of their lines."""
        found = sorted(dict.fromkeys(mistakes), key=lambda mistake: self._line(mistake.place) or 0)
        if found:
            messages = [str(self.error(mistake)) for mistake in found[:_MOST_SHOWN]]
            more = [f"... and {len(found) - _MOST_SHOWN} more."] if len(found) > _MOST_SHOWN else []
            raise InputError("\n".join(messages + more))

    def error(self, mistake: Mistake) -> InputError:
        key = _spell(mistake.place)
        for place, option in reversed(self.set_by.items()):
            if mistake.place[: len(place)] == place[: len(mistake.place)]:
                where = f"{self.source} with {option}" if self.source else option
                return error_at(where, None, f"{key}: {mistake.if_set or mistake.cause}")
        cause = f"{key}: {mistake.cause}" if key else mistake.cause
        return error_at(self.source or "The arguments", self._line(mistake.place), cause)

    def with_value(self, place: tuple[str, ...], value: object, option: str) -> "Document":
        lines = {known: line for known, line in self.lines.items() if known[: len(place)] != place}
        return Document(self.source, _with_value(self.data, place, value), lines, self.set_by | {place: option})

    def _line(self, place: KeyPath) -> int | None:
        """The line of the key, or for a missing key that of its section."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place)


def _with_value(data: object, place: tuple[str, ...], value: object) -> object:
    if not place:
        return value
    section = dict(data) if isinstance(data, dict) else {}
    inner = section.get(place[0])
    # `prompt: chat` is short for `prompt: {preset: chat}`.
    if isinstance(inner, str) and inner and place[0] == "prompt" and place[1:] != ("template",):
        inner = {"preset": inner}
    return section | {place[0]: _with_value(inner, place[1:], value)}


def _spell(place: KeyPath) -> str:
    # A slip of the colon makes a secret part of a key, as in `Authorization Bearer abc:`.
    if place[:2] in (("agent", "headers"), ("agent", "headers_env")):
        place = place[:2]
    elif "headers" in place:
        place = place[: place.index("headers") + 1]
    return ".".join(key if is_harmless(key) else "(this key)" for key in place if isinstance(key, str))
