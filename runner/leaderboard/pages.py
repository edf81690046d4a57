"""Render the site's pages, and work out the geometry of their drawings."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import NamedTuple

import jinja2
import yaml
from markupsafe import Markup

from runner.core import text
from runner.core.source import this_grader
from runner.core.text import printable, shorten
from runner.leaderboard import ranking
from runner.leaderboard.ranking import TIE_RULE, Standings, Table
from runner.leaderboard.runs import FLAG_LABELS, ListedRun, size_label
from runner.leaderboard.samples import TaskLine, anchor
from runner.leaderboard.tool import ARCHIVE
from runner.results.summary import Count, Score, scores_at

_EVERY_K_UP_TO = 16
# The plot of sizes in pixels. site.css has three layouts, and these are its least widths in each.
_PLOT_WIDTHS, _PLOT_HEIGHT = {"narrow": 250, "medium": 620, "wide": 900}, 260
_LETTER_WIDTH, _LINE_HEIGHT, _DOT_RADIUS = 7, 13, 6


@dataclass(frozen=True, slots=True)
class Axis:
    """A scale in whole percent."""

    low: int
    high: int

    @property
    def ticks(self) -> range:
        span = self.high - self.low
        return range(self.low, self.high + 1, next(step for step in (5, 10, 20, 25) if span <= 4 * step))

    def at(self, share: float) -> float:
        """How far along the axis a score is, from 0 to 100."""
        return round(100 * (100 * share - self.low) / (self.high - self.low), 2)

    def from_top(self, share: float) -> float:
        return round(100 - self.at(share), 2)


class Point(NamedTuple):
    """A point of a curve: `step` is k, or the turn. `x` runs from 0 to 100."""

    step: int
    x: float
    score: Score


class Dot(NamedTuple):
    """A run in the plot of score against size."""

    run: ListedRun
    x: float
    y: float


class Label(NamedTuple):
    """A dot's name, whose middle is about `dx` and `dy` pixels from the dot."""

    dot: Dot
    text: str
    dx: float
    dy: float


class SizePlot(NamedTuple):
    dots: list[Dot]
    labels: dict[str, list[Label]]
    ticks: list[tuple[float, str]]


class GridRow(NamedTuple):
    task: TaskLine
    counts: list[Count]
    solved_by: int
    agreed: bool


def axis(scores: Iterable[Score]) -> Axis:
    """The tightest round scale that holds the intervals."""
    ends = [100 * end for score in scores for end in (score.low, score.high)]
    step = 10 if max(ends) - min(ends) <= 40 else 20
    low = min(math.floor(min(ends) / step) * step, 100 - step)
    return Axis(low, max(math.ceil(max(ends) / step) * step, low + step))


def benchmark_axis(standings: Standings, table: Table) -> Axis:
    """One scale for all the tables of a benchmark, so that a higher score is always further right."""
    tables = (other for other in standings.tables if other.benchmark == table.benchmark)
    return axis(row.run.scores[1] for other in tables for row in other.rows)


def curve(run: ListedRun) -> list[Point]:
    """pass@k at every k where there are few, else at 1, 2, 5, 10 and so on: nearly a log scale."""
    counts = list(run.audit.counts.values())
    most = min((count.samples for count in counts), default=0)
    ks = list(range(1, most + 1))
    if most > _EVERY_K_UP_TO:
        ks = [k for power in range(len(str(most))) for lead in (1, 2, 5) if (k := lead * 10**power) < most] + [most]
    return _spaced(scores_at(counts, ks))


def curve_by_turn(run: ListedRun) -> list[Point]:
    rates = run.audit.summary.pass_by_turn or ()
    return _spaced({turn: Score(rate, rate, rate) for turn, rate in enumerate(rates, 1)})


def _spaced(scores: dict[int, Score]) -> list[Point]:
    return [Point(step, round(100 * (at + 0.5) / len(scores), 2), scores[step]) for at, step in enumerate(scores)]


def size_plot(table: Table, scale: Axis) -> SizePlot | None:
    """Sizes go on a log scale. None unless two runs state theirs."""
    sizes = {row.run: math.log10(size) for row in table.rows if (size := row.run.about.parameters)}
    if len(sizes) < 2:
        return None
    low, high = math.floor(min(sizes.values())), math.floor(max(sizes.values())) + 1

    def across(power: float) -> float:
        return round(100 * (power - low) / (high - low), 2)

    dots = [Dot(run, across(size), scale.from_top(run.scores[1].value)) for run, size in sizes.items()]
    ticks = [(across(power), size_label(10**power)) for power in range(low, high + 1, -((low - high) // 6))]
    return SizePlot(dots, {layout: list(_labels(dots, width)) for layout, width in _PLOT_WIDTHS.items()}, ticks)


def _labels(dots: list[Dot], width: int) -> Iterator[Label]:
    """Each name goes to the first free place around its dot, and is left out only if there is none."""
    centres = [(dot.x * width / 100, dot.y * _PLOT_HEIGHT / 100) for dot in dots]
    # The middle of each thing that is drawn, and half its width.
    taken: list[tuple[float, float, float]] = [(x, y, _DOT_RADIUS) for x, y in centres]
    for dot, (x, y) in zip(dots, centres, strict=True):
        text = shorten(dot.run.name, 32)
        half = len(text) * _LETTER_WIDTH / 2
        beside, above = half + _DOT_RADIUS + 2, _LINE_HEIGHT + 1
        for dx, dy in [(beside, 0), (-beside, 0), *product((0, half, -half), (-above, above))]:
            clear = (abs(x + dx - at) >= half + size or abs(y + dy - top) >= _LINE_HEIGHT for at, top, size in taken)
            if half <= x + dx <= width - half and y + dy < _PLOT_HEIGHT and all(clear):
                taken.append((x + dx, y + dy, half))
                yield Label(dot, text, dx, dy)
                break


def grid(table: Table) -> list[GridRow]:
    runs = [row.run.audit.counts for row in table.rows]
    rows = []
    for line in table.rows[0].run.samples.lines:
        if line.task_id in runs[0]:
            counts = [run[line.task_id] for run in runs]
            agreed = len({count.passed / count.samples for count in counts}) == 1
            rows.append(GridRow(line, counts, sum(count.passed > 0 for count in counts), agreed))
    return rows


def shade(count: Count) -> int:
    """0 for no pass and 4 for all, with thirds between."""
    return 4 if count.passed == count.samples else -(-3 * count.passed // count.samples)


def write_pages(standings: Standings, site: Path) -> None:
    def render(template: str, name: str, **values: object) -> None:
        values |= {"standings": standings, "board": standings.board, "root": "../" * name.count("/")}
        write_text(site / name, _environment().get_template(template).render(values))

    render("index.html", "index.html", overview=standings.overview)
    if standings.board:
        write_text(site / "spec.yaml", standings.board.spec_for_submitters())
    for table in standings.tables:
        render("grid.html", table.grid, table=table)
    placed = [(row.run, table, row) for table in standings.tables for row in table.rows]
    for run, in_table, row in [*placed, *((run, None, None) for run in standings.unranked)]:
        spec = yaml.safe_dump(run.audit.head.spec, sort_keys=False, width=100)
        write_text(site / run.folder / "spec.yaml", spec)
        render("run.html", f"{run.folder}/index.html", run=run, table=in_table, row=row, spec=spec)
    for asset in files(__package__).joinpath("assets").iterdir():
        if asset.name.endswith((".css", ".js")):
            write_text(site / "assets" / asset.name, asset.read_text("utf-8"))


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runner.leaderboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_visible,
    )
    environment.globals.update(
        charts={each.__name__: each for each in (axis, benchmark_axis, curve, curve_by_turn, grid, shade, size_plot)},
        counted=text.counted,
        interval=text.interval,
        percent=text.percent,
        flag_labels=FLAG_LABELS,
        anchor=anchor,
        wording=ranking,
        tie_rule=TIE_RULE,
        grader=this_grader(),
        archive=ARCHIVE,
    )
    environment.filters.update(commas="{:,}".format, shorten=shorten)
    return environment


def _visible(value: object) -> object:
    """Escaping leaves the characters that reorder or hide text, so spell those out."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
