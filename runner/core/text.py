"""Text for people: untrusted text made safe to store and to show, and figures written one way in every report."""

import re
from collections.abc import Iterable

_SURROGATES = re.compile("[\ud800-\udfff]")
# Controls other than tab and newline, and the marks that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot, with U+FFFD."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def interval(low: float, high: float) -> str:
    return f"{100 * low:.1f} to {100 * high:.1f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, limit: int = 1000) -> str:
    """Untrusted text, unable to steer a terminal or to start a line of its own."""
    return printable(shorten(text, limit)).replace("\n", "\\n").replace("\t", "\\t")


def without_blanks(text: str) -> str:
    """For comparing texts, since tokenizers and templates move blanks about."""
    return "".join(text.split())


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), list(choices), n=1, cutoff=0.65)), None)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence, in lower case, that offers the nearest choice or else all of them."""
    choices = list(choices)
    near = closest(word, choices)
    return f"did you mean {near}?" if near else f"choose from {', '.join(choices)}."


def with_pairs_joined(text: str) -> str:
    """Well-formed text, in which the two halves of a surrogate pair have become their one character."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
