"""Replies on disk as they arrive, so that no stop loses one.

JSON Lines. A line with `journal` states the settings. Each other line is a reply, with the hash of its prompt and, from
version 2 on, the hash of its settings. In version 1, a reply's settings are the last ones stated before it.
"""

import contextlib
import hashlib
import json
import logging
import os
import threading
from collections.abc import Collection, Iterator
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from runner.core.errors import IncompleteError, InputError
from runner.core.records import Reply, Request
from runner.core.tasks import TaskId
from runner.core.text import printable, shorten
from runner.results.audit import prompt_hash
from runner.results.folder import JOURNAL_FILE, write_failure

_log = logging.getLogger(__name__)

VERSION = 2
START_OVER = "Name another folder with --out, or add --fresh to set the old replies aside"

Settings = dict[str, Any]
Key = tuple[TaskId, int, str]


class StoredReply(NamedTuple):
    """`settings` are those that the reply was asked with, or None if the line that stated them is damaged."""

    reply: Reply
    settings: Settings | None


class _Place(NamedTuple):
    length: int
    offset: int
    settings_hash: str | None


class Journal:
    """Refuses to go on from replies that were asked with other `settings`. `damaged` counts unreadable lines."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.path = folder / JOURNAL_FILE
        self.settings: Settings = json.loads(json.dumps(settings))
        self.damaged = 0
        self._hash = _settings_hash(self.settings)
        self._known_settings: dict[str | None, Settings] = {self._hash: self.settings}
        self._places: dict[Key, _Place] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._size = 0
        try:
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise write_failure(self.path, error) from None
        try:
            stated, in_force = self._scan()
            _log.info("%s holds %d replies and %d damaged lines", self.path, len(self._places), self.damaged)
            if self._places:
                self.check_settings(self._known_settings.get(in_force))
            self._is_stated = stated == (VERSION, self._hash)
            # Remember at once a change that was allowed. Otherwise wait for a reply, so that a finished journal of
            # version 1 stays as it is.
            if stated is None or stated[1] != self._hash:
                self._state_settings()
        except BaseException:
            os.close(self._descriptor)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            os.close(self._descriptor)

    def find(self, request: Request) -> Reply | None:
        entry = self.entry(request)
        return entry and entry.reply

    def entry(self, request: Request) -> StoredReply | None:
        place = self._places.get(key_of(request))
        return place and self._read(place)

    def entries(self) -> Iterator[StoredReply]:
        return map(self._read, self._places.values())

    def notes(self) -> list[str]:
        """What the results should say of how this journal was used."""
        return []

    def record(self, request: Request, reply: Reply) -> None:
        """Safe in many threads; returns once the reply is on disk."""
        task_id, index, prompt = key = key_of(request)
        asked = {"task_id": task_id, "index": index, "prompt": prompt, "seed": request.seed, "settings": self._hash}
        line = asked | {"reply": {name: value for name, value in asdict(reply).items() if value is not None}}
        with self._lock:
            if self._closed:
                raise IncompleteError("The run was stopped.")
            if not self._is_stated:
                self._state_settings()
            self._places[key] = self._append(json.dumps(line))

    def check_settings(self, earlier: Settings | None) -> None:
        """Raises InputError unless the run may go on from `earlier`, which is None if those settings are lost."""
        if earlier is None:
            raise InputError(f"{self.path} holds replies from other settings, whose line is damaged. {START_OVER}.")
        if changed := self.changed_since(earlier):
            raise InputError(f"{self.describe_changes(earlier, changed)} {START_OVER}.")

    def changed_since(self, earlier: Settings) -> list[str]:
        return [name for name in earlier | self.settings if earlier.get(name) != self.settings.get(name)]

    def describe_changes(self, earlier: Settings, names: Collection[str]) -> str:
        changes = (f"{name} was {_show(earlier.get(name))}, now {_show(self.settings.get(name))}" for name in names)
        return f"{self.path} holds replies from other settings: {'; '.join(changes)}."

    def _read(self, place: _Place) -> StoredReply:
        line = json.loads(os.pread(self._descriptor, place.length, place.offset))
        return StoredReply(_reply(line["reply"]), self._known_settings.get(place.settings_hash))

    def _state_settings(self) -> None:
        self._append(json.dumps({"journal": VERSION, "settings": self.settings}))
        self._is_stated = True

    def _append(self, text: str) -> _Place:
        line, offset = text.encode() + b"\n", self._size
        try:
            written = 0
            while written < len(line):
                written += os.pwrite(self._descriptor, line[written:], offset + written)
            os.fsync(self._descriptor)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, offset)
            raise write_failure(self.path, error) from None
        self._size += len(line)
        return _Place(len(line), offset, self._hash)

    def _scan(self) -> tuple[tuple[int, str] | None, str | None]:
        """Index the replies. Returns the version and hash of the last settings stated, and the hash on the last line.

        The two hashes differ only if a line of settings is damaged.
        """
        stated = in_force = None
        with open(self._descriptor, "rb", closefd=False) as file:
            for line in file:
                if not line.endswith(b"\n"):
                    # A crash cut it short.
                    os.ftruncate(self._descriptor, self._size)
                    break
                try:
                    data = json.loads(line)
                    if "journal" in data:
                        in_force = self._learn_settings(data)
                        stated = data["journal"], in_force
                    else:
                        _reply(data["reply"])
                        in_force = str(data["settings"]) if "settings" in data else in_force
                        place = _Place(len(line), self._size, in_force)
                        self._places[data["task_id"], data["index"], data["prompt"]] = place
                except (ValueError, KeyError, TypeError, RecursionError):
                    self.damaged += bool(line.strip())
                self._size += len(line)
        return stated, in_force

    def _learn_settings(self, data: dict[str, Any]) -> str:
        if data["journal"] > VERSION:
            raise InputError(f"{self.path} was written by a newer mbpp-runner. Upgrade, or name another --out.")
        settings = dict(data["settings"])
        self._known_settings.setdefault(_settings_hash(settings), settings)
        return _settings_hash(settings)


def count_replies(folder: Path) -> int:
    """Reads the journal as it is, while a run may hold it."""
    with contextlib.suppress(OSError), open(folder / JOURNAL_FILE, "rb") as file:
        return sum(line.startswith(b'{"task_id"') and line.endswith(b"\n") for line in file)
    return 0


def key_of(request: Request) -> Key:
    return request.task_id, request.index, prompt_hash(request.prompt)


def _settings_hash(settings: Settings) -> str:
    """A setting that is None counts as absent, so that a new optional setting changes no hash."""
    given = {name: value for name, value in settings.items() if value is not None}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16]


def _reply(stored: dict[str, Any]) -> Reply:
    reply = Reply(**stored)
    # An agent may give a whole number as its cost.
    checked = replace(reply, cost=None) if type(reply.cost) is int else reply
    if not all(isinstance(getattr(checked, field.name), field.type) for field in fields(Reply)):  # type: ignore[arg-type]
        raise TypeError
    return reply


def _show(value: object) -> str:
    return printable(shorten(json.dumps(value), 120))
