"""Signs that replies fail for their form: they were cut short, damaged on their way, or misread."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from runner.core.records import Graded, Prompt, Reply
from runner.core.tasks import Task
from runner.diagnosis.watch import Watch, defined_names
from runner.extraction.parsing import parse
from runner.extraction.turns import CODE, Split, split_reasoning
from runner.suites import SUITES
from runner.suites.programs import program_of

_PARSER = "check that the server's reasoning parser suits the model, or turn it off"
# How byte-level BPE and SentencePiece spell a space and a newline, before decoding.
_UNDECODED = {"\u0120": " ", "\u010a": "\n", "\u0109": "\t", "\u2581": " ", "<0x0A>": "\n"}
_RAW_TOKEN = re.compile("|".join(_UNDECODED))
# What web pages and word processors put in place of spaces, quotes and minus signs.
_TO_PLAIN = str.maketrans("\xa0\u2018\u2019\u201c\u201d\u2013\u2014\u2212", " ''\"\"---")
_ESCAPE = re.compile(r"""\\([nrt"'\\])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
# A tokenizer's clean-up drops the spaces around a lone quote, and the one before "!": `return''`, `x =='':`, `a!= b`.
_EMPTIED = re.compile(r"''(?!')(?:(?<=return'')|(?<= in'')|(?<= [=+]'')|(?<=[=!]=''))")
_CLOSED_UP = re.compile(r"!= (?<=\S!= )")
_FEWEST_CLEANED = 3
# As a share of the samples. Models also put prose or a wrong example into a program by themselves.
_EXTRACTION_GAIN = 0.01


class ReplyWatch(Watch):
    tried_signs = ("unfinished", "code_in_reasoning")

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        reply = graded.reply
        if not reply.is_answer:
            return None
        split = self._see_tags(reply, graded.verdict.passed)
        stops = prompt.all_stop if prompt else ()
        no_answer = split.unfinished or not split.outside.strip()
        # A base model that writes on after its stop string has finished its answer.
        if reply.truncated and not any(stop in split.outside for stop in stops):
            self.counts["before_answer"] += no_answer
            self.counts["truncated_and_failed"] += not graded.verdict.passed
            return "truncated"
        if graded.code.strip() or not no_answer:
            return None
        if stops and self._sends_stops() and (split.unfinished or reply.reasoning):
            self.counts["stopped_with_code"] += bool(CODE.search(reply.reasoning or ""))
            return "stopped_in_reasoning"
        if CODE.search(reply.reasoning or ""):
            return "code_in_reasoning"
        return "unfinished" if split.unfinished and reply.text.strip() else None

    def _see_tags(self, reply: Reply, passed: bool) -> Split:
        if not reply.raw:
            return Split(reply.text)
        split = split_reasoning(reply.text, is_open=self.spec.reasoning == "open" and not reply.reasoning)
        self.counts["closed"] += split.closed
        self.counts["never_opened"] += split.closed and not split.opened
        if reply.text.strip() and not (split.closed or split.opened or reply.reasoning):
            self.counts["untagged"] += 1
            self.counts["untagged_passed"] += passed
        return split

    def _sends_stops(self) -> bool:
        """A chat API gets only the stop strings that the user wrote, never a preset's."""
        agent = self.spec.endpoint
        if not agent or "stop" in agent.omit:
            return False
        return agent.api == "completions" or (agent.api in ("chat", "anthropic") and self.spec.prompt.stop is not None)

    def explanations(self) -> dict[str, str]:
        limit = "agent.max_tokens" if self.spec.endpoint else "max_tokens when generating"
        early, failed = self.counts["before_answer"], self.counts["truncated_and_failed"]
        detail = f", {early:,} of them before the answer began" if early else ""
        effect = f"may raise the score, since {failed:,} of them failed" if failed else "would let them finish"
        with_code = self.counts["stopped_with_code"]
        also = f" {with_code:,} have code in the reasoning field: also {_PARSER}." if with_code else ""
        return {
            "truncated": f"replies were truncated at the token limit{detail}. A higher {limit} {effect}.",
            "stopped_in_reasoning": "replies end inside their reasoning, before the token limit. The server probably "
            "met a stop string there. Add agent.omit: [stop] to the spec, so that stop strings apply to the answer "
            f"alone.{also}",
            "code_in_reasoning": "replies are empty, but have code in their reasoning field, which is never graded. "
            f"The answer may have been taken for reasoning: {_PARSER}.{self._about_the_field()}",
            "unfinished": self._about_unfinished(limit),
            "untagged": self._about_untagged(),
        }

    def _about_the_field(self) -> str:
        if not self.from_file:
            return ""
        gain = self.gain("code_in_reasoning", lambda task, reply: (task, Reply(reply.reasoning or "")))
        advice = f" If that field holds the answers, name it with --text-field.{gain.sentence('With that')}"
        return advice if gain.passed else ""

    def _about_unfinished(self, limit: str) -> str:
        if self.spec.reasoning != "open" or self.counts["closed"]:
            return (
                "replies end inside their reasoning, and so have no code. The token limit or a stop string probably "
                f"cut them off: try a higher {limit}, and no stop strings."
            )
        gain = self.gain("unfinished", lambda task, reply: (task, reply), reasoning="auto")
        setting = "--reasoning open (in a spec, reasoning: open)" if self.from_file else "reasoning: open"
        return (
            "replies count as unfinished reasoning, and no reply has a closing tag. If they do not begin inside their "
            f"reasoning, remove {setting}.{gain.sentence('Without it')}"
        )

    def _about_untagged(self) -> str:
        if self.spec.reasoning == "open" or not self.counts["never_opened"]:
            return ""
        return (
            f"replies have no reasoning tag, while {self.counts['never_opened']:,} close one that they never opened. "
            "Those with no tag were probably cut off while reasoning, and their drafts were graded. Add "
            f"{self.option('--reasoning open', 'reasoning: open')}. They then have no code, and the "
            f"{self.counts['untagged_passed']:,} that pass now would fail."
        )


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), text)


_UNDO: dict[str, Callable[[str], str]] = {
    "undecoded": lambda text: _RAW_TOKEN.sub(lambda found: _UNDECODED[found[0]], text),
    "typography": lambda text: text.translate(_TO_PLAIN),
    "escaped": _unescaped,
    "cleaned": lambda text: _EMPTIED.sub(" ' '", text),
}
_WARNINGS = {
    "undecoded": "replies have \u0120 and \u010a, or other raw tokens, for spaces and newlines. The server's tokenizer "
    "is broken: load the model's own tokenizer files, and generate again.",
    "typography": "solutions have no-break spaces, curly quotes or long dashes, which Python rejects. If a web page or "
    "a word processor put them there, replace them with plain ones.",
    "escaped": "replies have the two characters \\n in place of their line ends. If they were escaped twice when they "
    "were saved, save them again.",
    "cleaned": "replies fail and have '' where ' ' seems meant, as in return''.join(words). A tokenizer that cleans up "
    "spaces does that: decode with clean_up_tokenization_spaces=False.",
}


def _written(task: Task, reply: Reply) -> str:
    """The reply's text, without the task's own prompt that a completion was joined to."""
    return reply.text if reply.raw else reply.text.removeprefix(SUITES[task.suite].completion_prefix(task))


class FormWatch(Watch):
    tried_signs = (*_UNDO, "unextracted")

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        text = _written(task, graded.reply)
        emptied = bool(_EMPTIED.search(text))
        self.counts["spaces_dropped"] += emptied or bool(_CLOSED_UP.search(text))
        self.counts["spaces_kept"] += " != " in text or " ' " in text
        if graded.verdict.passed or self.spec.agent == "reference":
            return None
        if sum(map(text.count, _UNDECODED)) > max(2, text.count(" ")):
            return "undecoded"
        is_broken, line_ends = graded.verdict.status in ("syntax_error", "no_code"), text.strip().count("\n")
        # Code with no real line end still compiles if a comment swallows the rest of it.
        is_escaped = (is_broken or (not line_ends and "#" in text)) and text.count("\\n") > line_ends
        if is_escaped and parse(program_of(task, Reply(_unescaped(text)))):
            return "escaped"
        if is_broken and self.from_file and (plain := graded.code.translate(_TO_PLAIN)) != graded.code and parse(plain):
            return "typography"
        if emptied:
            return "cleaned"
        return "unextracted" if not graded.reply.raw and _extraction_may_help(task, graded) else None

    def explanations(self) -> dict[str, str]:
        gains = {sign: self.gain(sign, partial(_undone, undo)) for sign, undo in _UNDO.items()}
        texts = {sign: _WARNINGS[sign] + gain.sentence("With that undone") for sign, gain in gains.items()}
        # Models also leave out a space by themselves, but then not every time.
        dropped = self.counts["spaces_dropped"]
        if dropped <= 10 * self.counts["spaces_kept"] or not (gains["cleaned"].passed or dropped >= _FEWEST_CLEANED):
            del texts["cleaned"]
        return texts | {"unextracted": self._about_extraction()}

    def _about_extraction(self) -> str:
        gain = self.gain("unextracted", _as_raw)
        if gain.expected < _EXTRACTION_GAIN * self.samples:
            return ""
        fix = "Have the agent give the program alone, or leave out extract=False or agent.output."
        if self.from_file:
            fix = f"If they are raw replies, add {self.option('--extract', 'agent.extract: true')}."
        return (
            "solutions were run as they are, and may fail for their form, such as a fence, prose, examples or "
            f"indentation.{gain.sentence('With their code extracted')} {fix}"
        )


def _extraction_may_help(task: Task, graded: Graded) -> bool:
    """Not once a function has run a test, unless a model that was not stopped defined it again."""
    failure, defined = graded.verdict.failure, defined_names(graded.code)
    ran_a_test = failure and failure.test and graded.verdict.status != "error" and not task.is_script
    return not ran_a_test or len(set(defined)) < len(defined)


def _as_raw(task: Task, reply: Reply) -> tuple[Task, Reply]:
    return task, replace(reply, text=_written(task, reply), raw=True)


def _undone(undo: Callable[[str], str], task: Task, reply: Reply) -> tuple[Task, Reply]:
    text = _written(task, reply)
    return task, replace(reply, text=reply.text.removesuffix(text) + undo(text))
