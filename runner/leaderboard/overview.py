"""A row for each model and a column for each benchmark: the `table` command, and the site's overview."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from runner.core.text import counted, interval, one_line, percent
from runner.leaderboard.runs import FLAG_LABELS, ListedRun, listed_run, text_hash
from runner.results.comparability import UNKNOWN_PROMPTS, Facets, distinct_labels
from runner.results.store import FILE_NAME, ResultsFile
from runner.samples.export import csv_line

_MARKDOWN = re.compile(r"[\\`*\[\]|~$#{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|&(?=#?\w+;)", re.IGNORECASE)
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class Cell(NamedTuple):
    """`difference` says why the run cannot be compared with the rest of its column."""

    run: ListedRun
    difference: str | None

    @property
    def note(self) -> str | None:
        if self.run.reasons:
            return f"No score, because {'; '.join(self.run.reasons)}."
        flags = [f"Flagged: {FLAG_LABELS[flag]}." for flag in self.run.flags]
        return " ".join(filter(None, [self.difference, *flags])) or None


class Model(NamedTuple):
    """`run` is one of its runs. A cell is None where it has no run on that benchmark."""

    run: ListedRun
    cells: list[Cell | None]


class Overview(NamedTuple):
    headings: list[str]
    models: list[Model]


def overview(runs: list[ListedRun], *, mix_prompts: bool = False) -> Overview:
    """Runs with one name are one model. All keep the order that they have here, since scores cannot be added up."""
    benchmarks = distinct_labels(run.benchmark for run in runs)
    headings, cells = [], {}
    for key, benchmark in benchmarks.items():
        column = [run for run in runs if run.benchmark.key == key]
        scored = [run for run in column if not run.reasons]
        usual = Counter(_keys(run, mix_prompts) for run in scored)
        standard = max(scored, key=lambda run: usual[_keys(run, mix_prompts)], default=None)
        headings.append(f"{benchmark}, {counted(len(standard.audit.counts), 'task')}" if standard else benchmark)
        for run in column:
            cells[run] = Cell(run, _difference(run, standard, mix_prompts) if standard and run in scored else None)
    # A submitter must not be able to add a score to a model that the maintainer ran.
    models: dict[tuple[str, str | None], dict[str, Cell]] = {}
    for run in runs:
        models.setdefault((run.name, run.run_by), {})[run.benchmark.key] = cells[run]
    rows = [Model(next(iter(own.values())).run, [own.get(key) for key in benchmarks]) for own in models.values()]
    return Overview(headings, rows)


def _keys(run: ListedRun, mix_prompts: bool) -> tuple[str, ...]:
    return tuple("" if mix_prompts and name == "prompts" else facet.key for name, facet in run.facets._asdict().items())


def _difference(run: ListedRun, standard: ListedRun, mix_prompts: bool) -> str | None:
    pairs = zip(Facets._fields, _keys(run, mix_prompts), _keys(standard, mix_prompts), strict=True)
    names = [name for name, ours, theirs in pairs if ours != theirs]
    details = []
    # Other tasks always have other prompts.
    for name in ["tasks"] if "tasks" in names else names:
        ours, theirs = distinct_labels(getattr(each.facets, name) for each in (run, standard)).values()
        details.append(f"different {name} (here: {ours}; there: {theirs})")
    return f"Not comparable with {standard.name}: {'; '.join(details)}." if details else None


def overview_of_files(paths: Iterable[Path]) -> Overview:
    """Scores are recomputed from the stored verdicts. A run on a subset has one, and an unfinished run has none."""
    runs: dict[str, ListedRun] = {}
    for results in map(ResultsFile, paths):
        run = listed_run(results, results.tasks(), ())
        reasons = run.audit.problems if run.audit.summary.complete else ("it is incomplete",)
        runs.setdefault(text_hash(results.path), replace(run, reasons=reasons))
    listed = list(runs.values())
    # Checkpoints are often served under one name. Their folders tell them apart, or failing that their files.
    for place in (_run_folder, lambda run: run.source):
        uses = Counter((run.name, run.benchmark.key) for run in listed)
        shared = {name for (name, _), count in uses.items() if count > 1}
        listed = [
            replace(run, name=one_line(f"{run.audit.head.name} ({place(run)})", 300)) if run.name in shared else run
            for run in listed
        ]
    return overview(listed)


def _run_folder(run: ListedRun) -> Path:
    """A run on several datasets has a folder inside its own for each."""
    folder = run.source.parent if run.source.name == FILE_NAME else run.source
    return folder.parent if folder.name in (run.audit.head.dataset.name, run.audit.head.benchmark) else folder


def _cells(table: Overview) -> Iterator[Cell]:
    return (cell for model in table.models for cell in model.cells if cell)


def _notes(table: Overview) -> dict[str, int]:
    """The number of each footnote."""
    return {note: at for at, note in enumerate(dict.fromkeys(cell.note for cell in _cells(table) if cell.note), 1)}


def _caption(table: Overview) -> str:
    unknown = any(cell.run.facets.prompts.label == UNKNOWN_PROMPTS for cell in _cells(table))
    return "pass@1, with its 95% interval." + " The prompts behind samples files are unknown, and may differ." * unknown


def _score(cell: Cell) -> str:
    if cell.run.reasons:
        return "no score"
    value, low, high = cell.run.scores[1]
    return f"{percent(value)} ({interval(low, high)}){', not comparable' if cell.difference else ''}"


def as_markdown(table: Overview) -> str:
    notes = _notes(table)

    def text(cell: Cell | None) -> str:
        return f"{_score(cell)}{f' [{notes[cell.note]}]' if cell.note else ''}" if cell else ""

    heading = ["Model", *map(markdown_text, table.headings)]
    rows = [[markdown_text(model.run.name), *map(text, model.cells)] for model in table.models]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = (map(str.ljust, row, widths) for row in (heading, ["-" * width for width in widths], *rows))
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([grid, _caption(table), *(f"[{at}] {markdown_text(note)}" for note, at in notes.items())]) + "\n"


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).replace("<", "&lt;").replace(">", "&gt;")


def as_csv(table: Overview) -> str:
    parts = ("pass@1", "low", "high", "note")
    lines = [csv_line(["model", *(f"{heading}: {part}" for heading in table.headings for part in parts)])]
    for model in table.models:
        values: list[object] = [model.run.name]
        for cell in model.cells:
            values += [*(cell.run.scores[1] if cell and not cell.run.reasons else [None] * 3), cell and cell.note]
        lines.append(csv_line(values))
    return "".join(lines)


def as_latex(table: Overview) -> str:
    """It needs no package."""
    notes = _notes(table)

    def text(cell: Cell | None) -> str:
        return f"{_latex_text(_score(cell))}{f'$^{{{notes[cell.note]}}}$' if cell.note else ''}" if cell else "--"

    # The braces keep a name that starts with [ or * from being read as a part of the \\ before it.
    rows = [[f"{{{_latex_text(model.run.name)}}}", *map(text, model.cells)] for model in table.models]
    heading, *body = (" & ".join(row) + r" \\" for row in (["Model", *map(_latex_text, table.headings)], *rows))
    below = [_latex_text(_caption(table)), *(f"$^{{{at}}}${_latex_text(note)}" for note, at in notes.items())]
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.headings)}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", *(rf"\par{{\footnotesize {line}\par}}" for line in below)]) + "\n"


def _latex_text(text: str) -> str:
    """pdflatex stops at a letter that its fonts lack, so all but the accented ones of Latin-1 are spelled out."""

    def spelled(letter: str) -> str:
        is_known = letter.isascii() or (letter <= "\xff" and unicodedata.normalize("NFD", letter)[0].isascii())
        return _LATEX.get(letter, letter) if is_known else f"(U+{ord(letter):04X})"

    # Without the braces, two hyphens would become one dash.
    return re.sub("-(?=-)", "-{}", "".join(map(spelled, one_line(text))))


# Each format: its writer, and the ending of its file on the site.
FORMATS = {"markdown": (as_markdown, "md"), "csv": (as_csv, "csv"), "latex": (as_latex, "tex")}
