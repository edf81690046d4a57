"""Signs that the server did something other than what the spec asked, or that pass@k means less than it seems to."""

import re
from collections import Counter

from runner.core.records import Graded, Prompt, Reply
from runner.core.tasks import Task, TaskId
from runner.core.text import one_line
from runner.diagnosis.watch import Watch
from runner.spec.model import EndpointSpec, Spec

_MAX_MODELS = _MAX_CAUSES = 5
_FILTERED = frozenset({"content_filter", "refusal"})
_RELEASE = re.compile(r"[-@_](?:\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|\d{8}|\d{6}|\d{4}|00\d)$")
_ALIAS = re.compile(r"(?:[-:@]latest|:free|:nitro|:floor|\.gguf|-0)$")
# Tokenizers split at least this finely before they merge, so these pieces are a floor for the number of tokens.
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+|\d{1,3}| ?[^\s\w]+\s*")
_CHAT_OPENING = re.compile(r"\s*(?:```python|(?:Here(?:'s| is)|Sure|Certainly|To solve|Below is)\b)")

# A few easy tasks can get the same reply each time at any temperature.
_FEWEST_IDENTICAL_TASKS = 10


class ServerWatch(Watch):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._endpoint = spec.endpoint
        self._models: set[str] = set()
        self._refusals: Counter[str] = Counter()
        self._longest_prompt = 0

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        reply = graded.reply
        if reply.prompt_too_long:
            return "too_long"
        if reply.refusal is not None:
            # The provider's own words follow in brackets, and differ from sample to sample.
            cause = one_line(reply.refusal.partition(" (")[0], 200).rstrip(".") or "no cause given"
            self.counts["out_of_tokens"] += reply.truncated
            self._refusals[cause if cause in self._refusals or len(self._refusals) < _MAX_CAUSES else "others"] += 1
            return "refused"
        if reply.model and len(self._models) < _MAX_MODELS:
            self._models.add(reply.model)
        if self._endpoint:
            self._see_reply(self._endpoint, prompt, reply)
        return "filtered" if reply.finish_reason in _FILTERED else None

    def _see_reply(self, endpoint: EndpointSpec, prompt: Prompt | None, reply: Reply) -> None:
        if prompt and reply.prompt_tokens:
            self._see_prompt_size(reply.prompt_tokens, len(_PIECE.findall(prompt.text)))
        limit = endpoint.max_tokens
        self.counts["overlong"] += bool(limit and (reply.completion_tokens or 0) > limit + 1)
        self.counts["chatty"] += endpoint.api == "completions" and bool(_CHAT_OPENING.match(reply.text))

    def _see_prompt_size(self, counted: int, floor: int) -> None:
        """A cut prompt has too few tokens for its text, or just as many as a context holds: a power of two."""
        if counted > self._longest_prompt:
            self._longest_prompt, self.counts["at_limit"] = counted, 0
        if counted < 0.8 * floor:
            self.counts["cut"] += 1
        elif counted == self._longest_prompt and 512 <= counted < 1.8 * floor:
            self.counts["at_limit"] += 1 in (counted.bit_count(), (counted + 1).bit_count())

    def explanations(self) -> dict[str, str]:
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in self._refusals.most_common())
        more_tokens = " A higher agent.max_tokens may raise the score." if self.counts["out_of_tokens"] else ""
        chatty = (
            "completions read like chat answers. The server may apply a chat template to /v1/completions, as Ollama "
            "does; then this is not the score of a raw continuation."
        )
        return {
            "too_long": "prompts did not fit the model's context and count as failures. Raise the server's context "
            "length and run again, or lower few_shot.",
            "chatty": chatty if self.counts["chatty"] * 2 > self.samples else "",
            "overlong": "replies are longer than agent.max_tokens. The server may ignore the field that carries it: "
            "check agent.max_tokens_field (Ollama reads only max_tokens).",
            "refused": f"samples were refused by the provider, and count as not passed: {causes}. "
            f"`mbpp-runner show RESULTS --status refused` lists them.{more_tokens}",
            "filtered": "replies were refused, or stopped by a content filter.",
        }

    def findings(self) -> dict[str, str]:
        found = {}
        asked = self._endpoint.model if self._endpoint else None
        if asked and (others := [model for model in self._models if not _same_model(asked, model)]):
            answered = _names(others)
            found["model"] = f"The spec asks for the model {_names([asked])}, but the server answered as {answered}."
        elif len(self._models) > 1 and not any(all(_same_model(a, b) for b in self._models) for a in self._models):
            found["model"] = f"More than one model answered: {_names(list(self._models))}."
        if cut := self.counts["cut"] + self.counts["at_limit"]:
            found["cut"] = (
                f"By its token counts, the server seems to have cut {cut:,} of {self.samples:,} prompts. "
                "Raise its context length (Ollama: OLLAMA_CONTEXT_LENGTH) or lower few_shot."
            )
        return found | super().findings()


def _names(models: list[str]) -> str:
    return ", ".join(f"'{one_line(model, 80)}'" for model in sorted(models))


def _same_model(asked: str, answered: str) -> bool:
    """An alias is the same model as each of its dated releases; two different releases are not."""
    first, second = (_ALIAS.sub("", name.lower().rstrip("/").rpartition("/")[2]) for name in (asked, answered))
    return first in (second, _RELEASE.sub("", second)) or _RELEASE.sub("", first) == second


class SamplingWatch(Watch):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._task_id: TaskId | None = None
        self._first_reply = ""
        self._in_task = 0
        self._varies = False
        self._tasks_by_size: Counter[int] = Counter()  # All but the current task.

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> None:
        if task.task_id != self._task_id:
            self._tasks_by_size[self._in_task] += bool(self._in_task)
            self._task_id, self._first_reply, self._in_task = task.task_id, graded.reply.text, 0
        self._in_task += 1
        self._varies = self._varies or graded.reply.text != self._first_reply

    def findings(self) -> dict[str, str]:
        found = {}
        sizes, agent = self._tasks_by_size + Counter({self._in_task: bool(self._in_task)}), self.spec.agent
        repeated = {size: tasks for size, tasks in sizes.items() if size > 1}
        share = f"{sum(size * tasks for size, tasks in repeated.items()):,} of {self.samples:,}"
        if repeated and isinstance(agent, EndpointSpec) and agent.extra_body.get("temperature", agent.temperature) == 0:
            found["greedy"] = (
                f"{share} samples repeat a request at temperature 0, so they are not independent tries, and pass@k "
                "says no more than pass@1. Raise agent.temperature, or set samples: 1."
            )
        elif sum(repeated.values()) >= _FEWEST_IDENTICAL_TASKS and not self._varies and agent != "reference":
            found["greedy"] = (
                f"{share} samples are the same as all the others of their task, so pass@k says no more than pass@1. "
                "Generate at a temperature above 0, with a new seed for each sample."
            )
        # In any other run, uneven numbers mean that it is incomplete, which the summary says.
        if len(sizes) > 1 and self.from_file:
            usual, tasks = sizes.most_common(1)[0]
            found["uneven"] = (
                f"Tasks have from {min(sizes):,} to {max(sizes):,} samples: {sizes.total() - tasks:,} of "
                f"{sizes.total():,} tasks, with {self.samples - usual * tasks:,} samples, do not have the usual "
                f"{usual:,}. If samples were retried, filtered or written twice, pass@k is biased. Give every task "
                "the same number."
            )
        return found
