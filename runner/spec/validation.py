"""Give each value the type that the schema asks for, where its meaning is plain, and say what is still wrong."""

import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Any

from runner.core.privacy import is_harmless, names_a_secret
from runner.core.source import schema
from runner.core.text import closest, suggestion, with_pairs_joined
from runner.spec.document import MAX_DEPTH, Bare, Document, KeyPath, Mistake
from runner.suites import DATASETS, SUITES, dataset_name

if TYPE_CHECKING:
    from jsonschema import ValidationError

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS: dict[str, type | tuple[type, ...]] = {"string": str, "array": (list, tuple)}
_SHELL_SYNTAX = frozenset({"|", "||", "&&", ";", "<", ">", ">>"})
_INTEGER = r"[-+]?[0-9]{1,30}(_[0-9]{3}){0,9}"
_GROUPED = r"[1-9][0-9]{0,2}(,[0-9]{3})+"
_DECIMAL = r"(?i)[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|\.inf|\.nan)"
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of `key: value` lines",
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {:,}",
    "exclusiveMinimum": "must be above {:,}",
    "maximum": "must be at most {:,}",
    "minLength": "cannot be empty",
    "minItems": "cannot be empty",
    "maxLength": "can have at most {:,} characters",
    "maxItems": "can have at most {:,} items",
}
# What other tools call our keys.
_SYNONYMS = {
    "few_shot": ("shots", "n_shot", "n_shots", "num_fewshot", "examples"),
    "samples": ("n", "n_samples", "num_samples", "epochs"),
    "pass_at": ("k", "pass_at_k", "pass@k"),
    "dataset": ("benchmark",),
    "endpoint": ("url", "base_url", "api_base", "host"),
    "max_tokens": ("max_new_tokens", "max_length", "max_completion_tokens"),
    "concurrency": ("parallel", "batch_size"),
    "timeout_seconds": ("timeout",),
}
_FORMS = {
    "agent": "a mapping with `endpoint: URL`, `file: SAMPLES` or `command: [PROGRAM]`, or the word reference",
    "dataset": "For your own tasks, write {path: FILE}.",
    "prompt": "For your own text, write {template: TEXT}.",
}


@cache
def _spec_schema() -> dict[str, Any]:
    """With the names that the suites supply."""
    filled = deepcopy(schema("spec"))
    splits = [*(split for suite in SUITES.values() for split in suite.splits), "all"]
    presets = [preset for suite in SUITES.values() for preset in suite.presets]
    for name, choices in (("dataset", DATASETS), ("split", splits), ("preset", presets)):
        filled["$defs"][name]["enum"] = list(dict.fromkeys(choices))
    return filled


def valid_data(document: Document) -> dict[str, Any]:
    """The document as plain JSON data that fits the schema. Raises InputError with every mistake."""
    from jsonschema_rs import Draft202012Validator

    coerced = _Coercion(document.data)
    document.check(coerced.mistakes)
    # jsonschema explains better, but is slow to load.
    if not Draft202012Validator(_spec_schema()).is_valid(coerced.data):
        document.check(_schema_mistakes(coerced.data))
    return dict(coerced.data)


class _Coercion:
    """`data` is plain JSON data, ready for the validator. What cannot be coerced is left for it to refuse."""

    def __init__(self, data: object) -> None:
        self.mistakes: list[Mistake] = []
        self.data = self._coerce(data, _spec_schema(), ())

    def _coerce(self, value: Any, rule: dict[str, Any], place: KeyPath) -> Any:
        if len(place) > MAX_DEPTH:
            self.mistakes.append(Mistake(place[:2], f"nested deeper than the limit of {MAX_DEPTH} levels."))
            return None
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, Bare) and value in _NULLS and not (len(place) == 3 and place[1] == "command"):
            return {} if rule.get("type") == "object" else None
        if place == ("dataset",) and isinstance(value, str):
            value = dataset_name(value) or (
                {"path": value} if re.search(r"(?i)\.(jsonl?|gz|csv|tsv|zip|parquet)$", value) else value
            )
        rule = _branch(rule, value)
        types = [rule["type"]] if isinstance(rule.get("type"), str) else rule.get("type", [])
        if isinstance(value, Mapping):
            return self._mapping(value, rule, place)
        if place == ("agent", "command") and isinstance(value, str):
            value = self._words(value, place)
        if "array" in types and isinstance(value, str | int | float) and not _means_none(value, types, rule):
            numbers = isinstance(value, str) and "integer" in rule["items"].get("type", ())
            value = str(value).split(",") if numbers else [value]
        if isinstance(value, list | tuple):
            return [self._coerce(item, rule.get("items", {}), (*place, index)) for index, item in enumerate(value)]
        if place[:1] == ("tasks",) and len(place) == 2 and isinstance(value, str | int | float):
            # The dataset's suite reads the ids.
            return with_pairs_joined(value) if isinstance(value, str) else value
        return self._checked(_scalar(value, types, rule), place)

    def _mapping(self, value: Mapping[Any, Any], rule: dict[str, Any], place: KeyPath) -> dict[str, Any]:
        known, other = rule.get("properties", {}), rule.get("additionalProperties") or {}
        return {
            with_pairs_joined(str(key)): self._coerce(item, known.get(key, other), (*place, str(key)))
            for key, item in value.items()
            # From Python, None means the default wherever null has no meaning of its own.
            if item is not None or key not in known or "null" in known[key].get("type", ())
        }

    def _words(self, command: str, place: KeyPath) -> list[str]:
        """No shell runs a command, so one line of text is only split as a shell would split it."""
        try:
            words = shlex.split(command)
        except ValueError:
            words = ["|"]
        if _SHELL_SYNTAX.intersection(words):
            self.mistakes.append(Mistake(place, "no shell runs it. Write a list, such as [sh, -c, 'a | b']."))
        return words

    def _checked(self, value: Any, place: KeyPath) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            self.mistakes.append(Mistake(place, "must be a finite number."))
        elif not isinstance(value, str | int | float | None):
            self.mistakes.append(Mistake(place, f"a {type(value).__name__} cannot be part of a spec."))
        # YAML leaves an escaped surrogate pair as two halves, which JSON would join.
        return with_pairs_joined(value) if isinstance(value, str) else value


def _branch(rule: dict[str, Any], value: object) -> dict[str, Any]:
    """Follow references, and the schema's two kinds of condition: on being text or a list, and on having a key."""
    while "$ref" in rule or "if" in rule:
        if "$ref" in rule:
            rule = _spec_schema()["$defs"][rule["$ref"].rpartition("/")[2]]
        elif "required" in rule["if"]:
            rule = rule["then" if isinstance(value, Mapping) and rule["if"]["required"][0] in value else "else"]
        else:
            rule = rule["then" if isinstance(value, _KINDS[rule["if"]["type"]]) else "else"]
    return rule


def _means_none(value: object, types: list[str], rule: dict[str, Any]) -> bool:
    """Python's None and a quoted null, where they cannot be meant as text."""
    textual = "string" in types or rule.get("items", {}).get("type") == "string"
    return "null" in types and not textual and isinstance(value, str) and value.strip().lower() in ("none", "null")


def _scalar(value: Any, types: list[str], rule: dict[str, Any]) -> Any:
    if _means_none(value, types, rule):
        return None
    if isinstance(value, str):
        if "enum" in rule:
            return next((choice for choice in rule["enum"] if _loosely(choice) == _loosely(value)), value)
        if "boolean" in types:
            return _BOOLEANS.get(value.strip().lower(), value)
        if isinstance(value, Bare) and not types:
            return _untyped(value)
        if "integer" not in types and "number" not in types:
            return value
        # 1,024 might be a decimal, but not where only whole numbers will do.
        value = _number(value.replace(",", "") if "integer" in types and re.fullmatch(_GROUPED, value) else value)
    if type(value) in (int, float) and "string" in types:
        return str(value)
    # 0 and 0.0 are one setting, so they must not give two hashes.
    return int(value) if isinstance(value, float) and types and value.is_integer() else value


def _untyped(text: str) -> Any:
    """As YAML 1.2 reads it: `off` and `2024-01-01` are text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return _number(text)


def _number(text: str) -> int | float | str:
    if re.fullmatch(_INTEGER, text.strip()):
        return int(text)
    if re.fullmatch(_DECIMAL, text.strip()):
        return float(text.lower().replace(".inf", "inf").replace(".nan", "nan"))
    return text


def _loosely(word: str) -> str:
    return word.strip().lower().replace("_", "-")


def _schema_mistakes(data: object) -> Iterator[Mistake]:
    """In a user's words. The validator's own messages quote values, which may be secret."""
    from jsonschema import Draft202012Validator

    mistyped = set()
    for error in Draft202012Validator(_spec_schema()).iter_errors(data):
        place: KeyPath = tuple(error.absolute_path)
        if place in mistyped:
            continue
        if error.validator == "type":
            mistyped.add(place)
        if error.validator == "additionalProperties":
            yield from (_unknown(key, place, _known(error)) for key in _extra(error))
        elif error.validator == "required":
            yield from _missing(error, place)
        else:
            yield Mistake(place, _wrong_value(error, place))


def _known(error: Any) -> list[str]:
    return list(error.schema["properties"])


def _extra(error: Any) -> list[str]:
    return [key for key in error.instance if key not in error.schema["properties"]]


def _missing(error: Any, place: KeyPath) -> Iterator[Mistake]:
    misspelt = {_meant(key, _known(error)) for key in _extra(error)}
    for key in set(error.validator_value) - set(error.instance) - misspelt:
        hint = f" The agent is {_FORMS['agent']}." if key in ("agent", "endpoint") else ""
        yield Mistake((*place, key), f"this key is required.{hint}")


def _meant(key: str, known: list[str]) -> str | None:
    return next((ours for ours in known if key.lower() in _SYNONYMS.get(ours, ())), None) or closest(key, known)


def _unknown(key: str, place: KeyPath, known: list[str]) -> Mistake:
    home, cause = _home(key), _out_of_place(key, place, known)
    if home is not None and not cause:
        where = f"under {home}" if home else "at the top level"
        meant = f"{home}.{key}" if home else key
        return Mistake((*place, key), f"this key belongs {where}. Check its indentation.", f"did you mean {meant}?")
    if not cause and (near := _meant(key, known)):
        cause = f"did you mean {near}?"
    extra = " Other parameters for the server go under extra_body." if "extra_body" in known else ""
    return Mistake((*place, key), cause or f"unknown key; choose from {', '.join(known)}.{extra}")


def _out_of_place(key: str, place: KeyPath, known: list[str]) -> str | None:
    if names_a_secret(key):
        return "a key does not belong in a spec. Put it in an environment variable, and name that in agent.api_key_env."
    if place == ("agent",) and "file" in known and key in schema("spec")["$defs"]["endpoint"]["properties"]:
        return "an agent is an endpoint or a samples file, not both. Remove this key, or `file`."
    if place == ("agent",) and "command" in known and key in schema("spec")["$defs"]["endpoint"]["properties"]:
        return "this key is for an endpoint. Give a command its settings as arguments, or in the environment."
    return None


def _home(key: str) -> str | None:
    """The section that has this key. The top level's name is empty."""
    spec = schema("spec")
    sections = {
        "": spec,
        "agent": spec["$defs"]["endpoint"],
        "sandbox": spec["properties"]["sandbox"],
        "prompt": spec["$defs"]["prompt"],
    }
    return next((name for name, section in sections.items() if key in section["properties"]), None)


def _wrong_value(error: "ValidationError", place: KeyPath) -> str:
    rule: Any = error.validator_value
    value = error.instance
    if error.validator == "enum":
        hint = suggestion(str(value), rule)
        if hint.endswith("?"):
            return f"{value!r} is unknown; {hint}" if is_harmless(str(value)) else f"unknown value; {hint}"
        return f"must be {_FORMS['agent']}." if place == ("agent",) else _unknown_choice(hint, place)
    if error.validator != "type":
        return _BOUNDS[str(error.validator)].format(rule) + "."
    wanted = " or ".join(_TYPES[name] for name in ([rule] if isinstance(rule, str) else rule))
    if not place:
        return f"a spec is {wanted}, such as `agent: reference`."
    if value is None:
        return f"has no value. It must be {_FORMS['agent'] if place == ('agent',) else wanted}."
    braces = " Quote text that starts with { or [." if rule == "string" and isinstance(value, dict | list) else ""
    return f"must be {wanted}.{braces}"


def _unknown_choice(hint: str, place: KeyPath) -> str:
    return f"unknown value; {hint} {_FORMS.get(str(place[-1]), '')}".rstrip()
