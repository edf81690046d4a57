"""The leaderboard as JSON, CSV and Markdown."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from runner.core.text import interval, percent
from runner.leaderboard import overview
from runner.leaderboard.overview import markdown_text
from runner.leaderboard.ranking import TIE_RULE, RankedRun, Standings, Table, remarks
from runner.leaderboard.runs import FLAG_LABELS, ListedRun
from runner.leaderboard.tool import ARCHIVE
from runner.results.comparability import benchmark_title
from runner.results.summary import Score
from runner.samples.export import csv_line


def as_json(standings: Standings) -> str:
    document: dict[str, Any] = {
        "schema_version": 1,
        "title": standings.title,
        "verified": standings.verified,
        "tie_rule": TIE_RULE,
        "tables": [_json_table(table) for table in standings.tables],
        "unranked": [{**_json_run(run), "reasons": list(run.reasons)} for run in standings.unranked],
    }
    if models := standings.overview:
        document["overview"] = _json_overview(models)
    if standings.board:
        document["rejected"] = [{"file": file.label, "reason": file.reason} for file in standings.rejected]
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _json_overview(table: overview.Overview) -> dict[str, Any]:
    def encoded(cell: overview.Cell) -> dict[str, Any]:
        value, *ends = cell.run.scores[1]
        return {"id": cell.run.slug, "pass_at_1": value, "interval": ends, "note": cell.note}

    models = [{"name": run.name, "cells": [cell and encoded(cell) for cell in cells]} for run, cells in table.models]
    return {"benchmarks": table.headings, "models": models}


def _json_table(table: Table) -> dict[str, Any]:
    rows = [
        {"rank": row.rank, **_json_run(row.run), "tied_with": [other.slug for other in row.tied_with]}
        for row in table.rows
    ]
    return {
        "id": table.id,
        "protocol": table.protocol,
        "difference": table.difference,
        "grid": table.grid,
        "rows": rows,
    }


def _json_run(run: ListedRun) -> dict[str, Any]:
    head, summary = run.audit.head, run.audit.summary
    return {
        "name": head.name,
        "id": run.slug,
        "benchmark": benchmark_title(head),
        "prompts": run.facets.prompts.label,
        "tasks": summary.tasks,
        "samples": summary.samples,
        **_json_scores("", run.scores),
        **(_json_scores("base_", run.base_scores) if run.base_scores else {}),
        "tokens": summary.tokens and dataclasses.asdict(summary.tokens),
        "pinned": head.environment.pinned,
        "verified": bool(run.verified),
        "digest": head.digest,
        "page": f"{run.folder}/index.html",
        "results": f"{run.folder}/results.json",
        "spec": f"{run.folder}/spec.yaml",
        "check": run.check,
        "flags": run.flags,
        **_findings(run),
        "about": {key: value for key, value in dataclasses.asdict(run.about).items() if value is not None},
        "warnings": run.warnings,
        "remarks": list(remarks(run)),
        "grader": run.grader._asdict(),
        **_from_the_board(run),
        **({"pass_by_turn": summary.pass_by_turn} if summary.pass_by_turn else {}),
        **({"cost": summary.cost} if summary.cost is not None else {}),
    }


def _findings(run: ListedRun) -> dict[str, int | None]:
    found = run.findings
    return {
        "copied_references": len(found.copied) if found and found.references else None,
        "hard_coded": len(found.hard_coded) if found else None,
    }


def _from_the_board(run: ListedRun) -> dict[str, object]:
    return {"run_by": run.run_by, "note": run.note, "moved_from": run.moved_from}


def _json_scores(prefix: str, scores: dict[int, Score]) -> dict[str, Any]:
    return {
        f"{prefix}pass_at": {str(k): score.value for k, score in scores.items()},
        f"{prefix}intervals": {str(k): [score.low, score.high] for k, score in scores.items()},
    }


def as_csv(standings: Standings) -> str:
    """A line for each run. One that is not ranked has no table and no rank."""
    ks = sorted({k for table in standings.tables for k in table.ks})
    records = [_csv_record(row.run, ks, table, row) for table in standings.tables for row in table.rows]
    records += [_csv_record(run, ks, None, None) for run in standings.unranked]
    heading = csv_line(records[0] if records else ("table", "rank", "name"))
    return heading + "".join(csv_line(record.values()) for record in records)


def _csv_record(run: ListedRun, ks: list[int], table: Table | None, row: RankedRun | None) -> dict[str, object]:
    head, summary, first = run.audit.head, run.audit.summary, run.scores.get(1)
    return {
        "table": table and table.number,
        "rank": row and row.rank,
        "name": run.name,
        "benchmark": benchmark_title(head),
        "pass@1": first and first.value,
        "low": first and first.low,
        "high": first and first.high,
        **{f"pass@{k}": run.scores[k].value if k in run.scores else None for k in ks},
        "base_pass@1": run.base_scores[1].value if run.base_scores else None,
        "tasks": summary.tasks,
        "samples": summary.samples,
        "prompt_tokens": summary.tokens and summary.tokens.prompt,
        "completion_tokens": summary.tokens and summary.tokens.completion,
        "prompts": row.prompts if row else run.facets.prompts.label,
        "grading": run.facets.grading.label,
        "runtime": run.facets.runtime.label,
        "pinned": head.environment.pinned,
        "verified": bool(run.verified),
        "not_ranked": "; ".join(run.reasons),
        "digest": head.digest,
        "results": f"{run.folder}/results.json",
        "flags": " ".join(run.flags),
        **_findings(run),
        **dataclasses.asdict(run.about),
        **_from_the_board(run),
        "remarks": " ".join(remarks(run)),
        "grader": str(run.grader),
    }


def as_markdown(standings: Standings) -> str:
    blocks = [f"# {markdown_text(standings.title)}"]
    if models := standings.overview:
        blocks += ["## Overview", overview.as_markdown(models).rstrip()]
    for table in standings.tables:
        blocks += _markdown_table(table, standings.remark_on(table))
    lines = [f"- {_link(run)}: {markdown_text('; '.join(run.reasons))}." for run in standings.unranked]
    lines += [f"- {markdown_text(file.label)}: {markdown_text(file.reason)}." for file in standings.rejected]
    if lines:
        blocks += ["## Not ranked", "\n".join(lines)]
    blocks.append(f"{TIE_RULE} A shared rank is marked with =.")
    blocks.append("To check a run, download its results and run `mbpp-runner verify results.json`.")
    blocks.append(f"The tool is here too: `pip install` [{ARCHIVE}]({ARCHIVE}).")
    return "\n\n".join(blocks) + "\n"


def _markdown_table(table: Table, remark: str | None) -> Iterator[str]:
    yield f"## {table.number}. {markdown_text(table.heading)}"
    yield "\n".join(
        f"- {name.title()}: {markdown_text(text)}" for name, text in table.protocol.items() if name != "tasks"
    )
    if remark:
        yield markdown_text(remark)
    records = [_markdown_record(table, row) for row in table.rows]
    lines = [list(records[0]), ["---"] * len(records[0]), *(record.values() for record in records)]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if said := [f"- {_link(row.run)}: {markdown_text(text)}" for row in table.rows for text in remarks(row.run)]:
        yield "\n".join(said)


def _markdown_record(table: Table, row: RankedRun) -> dict[str, str]:
    run = row.run
    first, tokens = run.scores[1], run.audit.summary.tokens
    has_other_ties = any(other.tied_at_other_ranks for other in table.rows)
    return {
        "Rank": f"{row.rank}{'=' * row.shares_rank}",
        "Run": _link(run),
        "Plus pass@1" if table.plus else "pass@1": percent(first.value),
        "95% interval": interval(first.low, first.high),
        **({"Base pass@1": _percent_at(run.base_scores, 1)} if table.plus else {}),
        **{f"pass@{k}": _percent_at(run.scores, k) for k in table.ks},
        **({"Prompts": markdown_text(row.prompts)} if table.mixed_prompts else {}),
        **({"Also tied with": ", ".join(map(_link, row.tied_at_other_ranks))} if has_other_ties else {}),
        "Flags": ", ".join(FLAG_LABELS[flag] for flag in run.flags),
        **({"Run by": run.run_by} if run.run_by else {}),
        "Output tokens": f"{tokens.completion:,}" if tokens else "",
        "Pinned": "yes" if run.audit.head.environment.pinned else "no",
        "Verified": "yes" if run.verified else "no",
        "Files": f"[results]({run.folder}/results.json), [spec]({run.folder}/spec.yaml)",
    }


def _percent_at(scores: dict[int, Score], k: int) -> str:
    return percent(scores[k].value) if k in scores else ""


def _link(run: ListedRun) -> str:
    return f"[{markdown_text(run.name)}]({run.folder}/index.html)"
