"""Keep secrets out of messages and results."""

import re
from typing import Any

HIDDEN = "(hidden)"

_WORD = r"[\w .+@-]{1,24}"
_KEY_PREFIX = r"(?i)\b(sk|pk|hf|gsk|xai)[-_]|bearer|basic |(key|token|secret|password) "
_SECRET_NAME = (
    r"(?i)(^|[-_])(api[-_]?key|secret|password|authorization|(access|auth|api|bearer)[-_]?token)$|^(key|token)$"
)


def is_harmless(text: str) -> bool:
    """Whether text from a spec is short and plain enough to be a mistyped word, and so may be quoted."""
    mixed = len(text) > 10 and re.search(r"\d", text) and re.search("[A-Za-z]", text)
    return bool(re.fullmatch(_WORD, text)) and not mixed and not re.search(_KEY_PREFIX, text)


def names_a_secret(key: str) -> bool:
    return bool(re.search(_SECRET_NAME, key))


def looks_like_a_key(name: str) -> bool:
    """Whether a would-be variable name is more likely the key: those have long runs of mixed characters."""
    runs = re.findall("[A-Za-z0-9]{16,}", name)
    return any(len(run) >= 28 or not (run.isalpha() and (run.isupper() or run.islower())) for run in runs)


def public_url(url: str) -> str:
    """The address without its credentials, query and fragment. It need not be valid."""
    scheme, rest = re.split(r"^(\w[\w+.-]*://|)", url, maxsplit=1)[1:]
    if has_loose_password(url):
        rest = rest.rpartition("@")[2]
    authority, slash, path = re.split("[?#]", rest, maxsplit=1)[0].partition("/")
    return f"{scheme}{authority.rpartition('@')[2]}{slash}{path}"


def has_loose_password(url: str) -> bool:
    """A bare /, ? or # in a password ends the host early, and the rest of the secret is taken for a path."""
    return bool(re.match(r"[^/]*//[^/?#@:\[]*:(?![0-9]+/)[^/?#@]*[/?#].*@", url))


def public_fields(value: Any) -> Any:
    """A copy of JSON data without the values of keys that name a secret."""
    if isinstance(value, dict):
        return {key: HIDDEN if names_a_secret(key) else public_fields(item) for key, item in value.items()}
    return [public_fields(item) for item in value] if isinstance(value, list) else value
