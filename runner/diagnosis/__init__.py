"""Look at a finished run, and say what probably distorts its score. No verdict changes."""

from runner.core.records import Graded, Prompt
from runner.core.tasks import Task
from runner.diagnosis.flags import COPIED, FlagWatch
from runner.diagnosis.replies import FormWatch, ReplyWatch
from runner.diagnosis.server import SamplingWatch, ServerWatch
from runner.diagnosis.solutions import CommonFailure, SolutionWatch
from runner.spec.model import Spec
from runner.workers.pools import Pool

# In a short trial, a few easy solutions can match their references by chance.
_FEWEST_TASKS_FOR_COPIES = 20


class Diagnosis:
    """Sees every sample once, task by task. The pool tries advice, and runs suspect solutions on new inputs."""

    def __init__(self, spec: Spec, pool: Pool | None) -> None:
        trying = (kind(spec, pool) for kind in (FormWatch, ReplyWatch, SolutionWatch))
        self._watches = (ServerWatch(spec), *trying, SamplingWatch(spec))
        self._common_failure = CommonFailure()
        self._flags = None if spec.agent == "reference" else FlagWatch(pool)

    def see(self, task: Task, prompt: Prompt | None, graded: Graded) -> None:
        signs = tuple(sign for watch in self._watches if (sign := watch.see(task, prompt, graded)))
        self._common_failure.see(task, graded, signs)
        if self._flags:
            self._flags.see(task, graded)

    def warnings(self) -> list[str]:
        found = {sign: text for watch in self._watches for sign, text in watch.findings().items()}
        return [*found.values(), *self._common_failure.warnings(found), *self._about_flags()]

    def _about_flags(self) -> list[str]:
        if not self._flags:
            return []
        findings = self._flags.findings()
        warnings = zip(findings.flags, findings.warnings(), strict=True)
        return [text for flag, text in warnings if flag != COPIED or findings.tasks >= _FEWEST_TASKS_FOR_COPIES]
