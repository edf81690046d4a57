"""An agent as the source of replies, and which of those in its journal a run may use again."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.agents.http.fields import LENGTH_FIELDS, hit_default_limit, is_blank, was_aborted
from runner.agents.http.retries import ACCEPTED
from runner.agents.http.target import same_address
from runner.agents.protocol import Agent, RequestFailed, ask_all
from runner.core.errors import IncompleteError, InputError
from runner.core.log import Progress
from runner.core.records import Reply, Request
from runner.core.text import counted
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.sources import Conversation, Options, Sample, Source
from runner.pipeline.turns import converse, grade_visible
from runner.results.journal import START_OVER, Journal, Key, Settings, StoredReply, key_of
from runner.spec.model import CommandSpec, Spec
from runner.workers.pools import Pool

_FAILURES_SHOWN = 5
_LIMIT_SETTINGS = tuple(f"parameter {name}" for name in LENGTH_FIELDS)


class _NotInJournal(Exception):
    """The sample needs a reply that is not stored."""


class AgentSource(Source):
    def __init__(self, benchmark: Benchmark, agent: Agent, progress: Progress) -> None:
        super().__init__(benchmark)
        self._agent, self._progress = agent, progress
        self._journal: Journal | None = None
        self._failed = 0
        self.parameters = agent.parameters()

    def begin(self, stack: ExitStack, out: Path, pool: Pool, options: Options) -> None:
        self._pool = pool
        if journal := _open_journal(out, self._agent, self.benchmark, options):
            self._journal = stack.enter_context(journal)
            if options.accept_refusals:
                _accept_refusals(self._agent, journal, self.benchmark)
        for warning in self._agent.begin(out, partial(grade_visible, self.benchmark, pool)):
            self._progress.say(f"Warning: {warning}")
        if self._journal and self._journal.damaged:
            self._progress.say(f"Skipping {counted(self._journal.damaged, 'damaged line')} of the journal.")

    def samples(self) -> Iterator[Sample]:
        try:
            yield from self._stored_then_new()
        except IncompleteError as error:
            self.stopped_by = str(error)
        self.warnings += [*(self._journal.notes() if self._journal else ()), *self._agent.warnings()]

    def _stored_then_new(self) -> Iterator[Sample]:
        # One byte for each sample: whether the journal had all of it.
        stored = bytearray(sum(self.counts.values()))
        for number, request in enumerate(self.benchmark.requests() if self._journal else ()):
            try:
                turns = converse(self.benchmark, self._pool, request, self._from_journal)
            except _NotInJournal:
                continue
            stored[number] = True
            self.resumed += 1
            yield self._sample(request, turns)
        if self.resumed:
            resuming = f"Resuming: {self.resumed:,} of {len(stored):,} replies were in the journal."
            self._progress.say(f"{resuming} {self._agent.resume_advice}".strip())
        missing = (request for request, done in zip(self.benchmark.requests(), stored, strict=True) if not done)
        with closing(ask_all(self._agent, missing, self._converse)) as answers:
            for request, answer in answers:
                if isinstance(answer, RequestFailed):
                    self._note_failure(request, answer)
                else:
                    yield self._sample(request, answer)

    def _from_journal(self, request: Request) -> Reply:
        if self._journal and (found := self._journal.find(request)):
            return found
        raise _NotInJournal

    def _converse(self, request: Request) -> Conversation:
        return converse(self.benchmark, self._pool, request, self._ask)

    def _ask(self, request: Request) -> Reply:
        if self._journal and (found := self._journal.find(request)):
            return found
        reply = self._agent.ask(request)
        if self._journal:
            self._journal.record(request, reply)
        return reply

    def _sample(self, request: Request, turns: Conversation) -> Sample:
        self._agent.finish(request, [reply for reply, _ in turns])
        return request.task_id, request.index, turns if self.benchmark.spec.turns > 1 else turns[0][0]

    def _note_failure(self, request: Request, failure: RequestFailed) -> None:
        self._failed += 1
        self.stopped_by = f"{counted(self._failed, 'request')} failed, the last for task {request.task_id}: {failure}"
        if self._failed <= _FAILURES_SHOWN:
            self._progress.say(f"No reply for task {request.task_id}: {failure}")


def open_agent(spec: Spec) -> Agent:
    """The agent that a spec file describes. Each kind is imported only when it is used."""
    if endpoint := spec.endpoint:
        from runner.agents.http.endpoint import Endpoint

        if spec.reasoning == "open" and spec.prompt.stop is None:
            # The server would end the reasoning at a preset's stop string. Extraction applies them to the answer.
            endpoint = replace(endpoint, omit=(*endpoint.omit, "stop"))
        return Endpoint(endpoint)
    from runner.agents.command.agent import CommandAgent

    assert isinstance(spec.agent, CommandSpec)
    return CommandAgent(spec.agent)


class EndpointJournal(Journal):
    """Passes over the stored replies that should be asked for again.

    With `same_model`, the user confirms that a new address, or a journal whose settings are lost, is the same model.
    """

    def __init__(self, folder: Path, settings: Settings, *, same_model: bool) -> None:
        self._same_model = same_model
        self._kept_from_limit: dict[Key, int | None] = {}
        self._accepted: set[Key] = set()
        super().__init__(folder, settings)

    def find(self, request: Request) -> Reply | None:
        entry = self.entry(request)
        if entry is None or not self._is_usable(entry):
            return None
        if entry.settings and _limit(entry.settings) != _limit(self.settings):
            self._kept_from_limit[key_of(request)] = _limit(entry.settings)
        self._note_if_accepted(request, entry.reply)
        return entry.reply

    def record(self, request: Request, reply: Reply) -> None:
        super().record(request, reply)
        self._note_if_accepted(request, reply)

    def notes(self) -> list[str]:
        notes = []
        if self._kept_from_limit:
            limits = " and ".join(sorted({str(limit or "unset") for limit in self._kept_from_limit.values()}))
            notes.append(
                f"agent.max_tokens is {_limit(self.settings) or 'unset'}, but {len(self._kept_from_limit):,} of the "
                f"samples were kept from an earlier run in which it was {limits}. Only the replies that it had cut "
                "off were asked for again."
            )
        if self._accepted:
            tasks = counted(len({task_id for task_id, *_ in self._accepted}), "task")
            notes.append(
                f"--accept-refusals counted {counted(len(self._accepted), 'sample')} of {tasks} as not passed, "
                "because the server kept failing them with an unknown error. The model's own score may be higher."
            )
        return notes

    def check_settings(self, earlier: Settings | None) -> None:
        if earlier is None:
            if self._same_model:
                return
            raise InputError(
                f"The line of {self.path} that says how its replies were asked for is damaged. If the spec is the "
                f"same as then, add --same-model to use them. Otherwise: {START_OVER.lower()}."
            )
        changed = self.changed_since(earlier)
        limits = [name for name in changed if name in _LIMIT_SETTINGS]
        # Two changed names mean another field, which a server may read differently.
        allowed = limits if len(limits) == 1 and self._loses_no_reply() else []
        if refused := [name for name in changed if name not in allowed + ["endpoint"] * self._same_model]:
            hint = "; if only the server's address changed, add --same-model" if refused == ["endpoint"] else ""
            if refused == limits and len(limits) == 1:
                hint = ". max_tokens can always be raised, but lowered only if every stored reply is known to fit"
            raise InputError(f"{self.describe_changes(earlier, refused)} {START_OVER}{hint}.")

    def changed_since(self, earlier: Settings) -> list[str]:
        # An address may be followed by the hash of its query.
        (old, *old_query), (new, *query) = (str(each.get("endpoint")).split(" (") for each in (earlier, self.settings))
        same = old_query == query and same_address(old, new, self.settings["api"])
        return [name for name in super().changed_since(earlier) if not (same and name == "endpoint")]

    def _loses_no_reply(self) -> bool:
        """Whether each stored reply was asked with a lower limit, or would be the same under the new one."""
        return all(
            self._is_usable(entry) or self._says_nothing(entry) or self._limit_was_raised(entry)
            for entry in self.entries()
        )

    def _is_usable(self, entry: StoredReply) -> bool:
        reply, limit = entry.reply, _limit(self.settings)
        if self._says_nothing(entry):
            return False
        if entry.settings is None:
            return not reply.truncated
        if _limit(entry.settings) == limit:
            return True
        if not _ended_by_itself(reply, _limit(entry.settings)):
            return False
        if self._limit_was_raised(entry) or not reply.is_answer or limit is None:
            return True
        return reply.completion_tokens is not None and reply.completion_tokens < limit

    def _says_nothing(self, entry: StoredReply) -> bool:
        """The server's context may have grown since, and asking costs nothing. Older releases stored its faults."""
        reply, api, limit = entry.reply, self.settings["api"], _limit(entry.settings or {})
        is_a_fault = is_blank(reply, api) or was_aborted(reply, api) or hit_default_limit(reply, api, limit)
        return reply.prompt_too_long or is_a_fault

    def _limit_was_raised(self, entry: StoredReply) -> bool:
        old, new = _limit(entry.settings or {}), _limit(self.settings)
        return old is not None and new is not None and new > old

    def _note_if_accepted(self, request: Request, reply: Reply) -> None:
        if (reply.refusal or "").startswith(ACCEPTED):
            self._accepted.add(key_of(request))


def _open_journal(folder: Path, agent: Agent, benchmark: Benchmark, options: Options) -> Journal | None:
    if (identity := agent.identity()) is None:
        return None
    settings = identity | _question_settings(benchmark)
    if not benchmark.spec.endpoint:
        return Journal(folder, settings)
    return EndpointJournal(folder, settings, same_model=options.same_model)


def _question_settings(benchmark: Benchmark) -> dict[str, Any]:
    """The settings that decide what any agent is asked."""
    spec = benchmark.spec
    settings = {"dataset": benchmark.dataset.name, "few_shot": spec.few_shot, "seed": spec.seed}
    return settings | {f"prompt {name}": value for name, value in asdict(spec.prompt).items()}


def _accept_refusals(agent: Agent, journal: Journal, benchmark: Benchmark) -> None:
    """Act on `--accept-refusals`. The journal knows which tasks can show that the server still works."""
    from runner.agents.http.endpoint import Endpoint

    def controls() -> Iterator[Request]:
        never_asked = []
        for request in benchmark.requests():
            if request.index == 0:
                if (entry := journal.entry(request)) is None:
                    never_asked.append(request)
                elif entry.reply.is_answer:
                    yield request
        # Tasks are asked in order, so the last ones are the least likely to have just failed.
        yield from reversed(never_asked)

    if isinstance(agent, Endpoint):
        answered = (entry.settings for entry in journal.entries() if entry.reply.is_answer and entry.settings)
        agent.accept_refusals(controls, settings_work=any(not journal.changed_since(each) for each in answered))


def _limit(settings: Settings) -> int | None:
    return next((settings[name] for name in _LIMIT_SETTINGS if type(settings.get(name)) is int), None)


def _ended_by_itself(reply: Reply, limit: int | None) -> bool:
    """The count of tokens is checked too, because some servers give no finish reason, or always the same one."""
    if reply.truncated:
        return False
    if reply.completion_tokens is not None and limit is not None:
        return reply.completion_tokens < limit
    return reply.finish_reason is not None or reply.refusal is not None
