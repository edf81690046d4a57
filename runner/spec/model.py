"""A run's settings, with every default filled in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from runner.core.records import Api, Reasoning
from runner.core.tasks import Limits, TaskId
from runner.suites.prompts import PromptSpec

MAX_TURNS = 100


@dataclass(frozen=True, slots=True)
class EndpointSpec:
    """A model behind HTTP. None leaves a parameter out of the request, and so does naming it in `omit`."""

    endpoint: str
    api: Api = "chat"
    model: str | None = None
    api_key_env: str | None = None
    temperature: float | None = 0
    top_p: float | None = None
    max_tokens: int | None = 1024
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    omit: tuple[Literal["seed", "stop"], ...] = ()
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    headers_env: dict[str, str] = field(default_factory=dict)
    stream: bool = False
    extra_body: dict[str, Any] = field(default_factory=dict)
    concurrency: int = 8
    timeout_seconds: float = 600
    retries: int = 6


@dataclass(frozen=True, slots=True)
class FileSpec:
    """Samples made elsewhere. `extract` treats a `solution` as a raw reply. The fields are JMESPath expressions."""

    file: Path
    extract: bool = False
    id_field: str | None = None
    text_field: str | None = None
    verdict_field: str | None = None


@dataclass(frozen=True, slots=True)
class CommandSpec:
    """A program as the agent. `output` is the file in which it leaves its solution; None takes its standard output.

    `base` is the spec's folder, where the files that the command names are looked up.
    """

    command: tuple[str, ...] = field(repr=False)
    output: str | None = None
    timeout_seconds: float = 600
    concurrency: int = 1
    base: Path = field(default=Path(), compare=False)


@dataclass(frozen=True, slots=True)
class PythonSpec:
    """A callable given to `Harness`; a spec file cannot ask for one. Without `extract`, it returns programs."""

    extract: bool = True


AgentSpec = EndpointSpec | FileSpec | CommandSpec | PythonSpec | Literal["reference"]


@dataclass(frozen=True, slots=True)
class Spec:
    name: str
    agent: AgentSpec
    dataset: str | Path = "mbpp"
    split: str = "test"
    challenge_tests: bool = False
    few_shot: int = 0
    prompt: PromptSpec = field(default_factory=PromptSpec)
    limit: int | None = None
    tasks: tuple[TaskId, ...] | None = None
    samples: int = 1
    pass_at: tuple[int, ...] = (1,)
    seed: int = 0
    sandbox: Limits = field(default_factory=Limits)
    ray: str | None = None
    reasoning: Reasoning = "auto"
    preamble: str = ""
    visible_tests: int | None = None
    turns: int = 1
    about: dict[str, Any] | None = None
    # `dataset.fields`: for each field of a task, the JMESPath expression that finds it in a row.
    dataset_fields: tuple[tuple[str, str], ...] = ()

    @property
    def asks(self) -> bool:
        """Replies from a file or from the dataset itself answer no prompt of ours."""
        return not isinstance(self.agent, FileSpec) and self.agent != "reference"

    @property
    def endpoint(self) -> EndpointSpec | None:
        return self.agent if isinstance(self.agent, EndpointSpec) else None

    @property
    def gives_programs(self) -> bool:
        """Whether the agent's answers are run as they are, with no extraction."""
        agent = self.agent
        return agent == PythonSpec(extract=False) or (isinstance(agent, CommandSpec) and bool(agent.output))


def api_of(agent: object) -> Api:
    """The API whose form of prompt an agent gets. Those that are not endpoints answer as a chat model does."""
    return agent.api if isinstance(agent, EndpointSpec) else "chat"
