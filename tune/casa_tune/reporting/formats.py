"""The report as JSON, CSV and Markdown. In each, a user's names stay text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from casa.config import DEFAULT_RECIPE
from casa.data.table import to_csv
from casa_tune.reporting.model import Report
from casa_tune.reporting.notes import descriptions, headline, notes
from casa_tune.reporting.tables import tables
from casa_tune.reporting.text import plain

# An underscore inside a word is text already; `://`, `www.` and `@` would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def as_json(report: Report) -> str:
    return json.dumps(report.to_json(), allow_nan=False) + "\n"


def as_csv(report: Report) -> str:
    """A line for each arm and baseline, with every figure of the JSON format."""
    rows = [dict(_flat(row, baseline=False)) for row in report.rows]
    rows += [dict(_flat(row, baseline=True)) for row in report.baselines]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return to_csv([columns, *([*map(row.get, columns)] for row in rows)])


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def as_markdown(report: Report, metrics: Sequence[str] = ()) -> str:
    escape = markdown_text

    def line(cells: Sequence[str], bold: bool = False) -> str:
        first, *rest = map(escape, cells)
        return f"| {' | '.join([f'**{first.strip()}**' if bold else first, *rest])} |"

    lines = [f"## {escape(headline(report))}"]
    lines += [line for text in descriptions(report) for line in ("", escape(text))]
    for table in tables(report, metrics):
        rule = line(["---:" if side == "r" else ":---" for side in table.align])
        lines += ["", f"### {escape(table.title)}", "", line(table.header), rule]
        lines += [line(row, i == table.best) for i, row in enumerate(table.body + table.footer)]
        lines += [part for note in table.note.splitlines() for part in ("", escape(note))]
    return "\n".join([*lines, "", *(f"- {escape(note)}" for note in notes(report)), ""])


def _flat(row: dict[str, Any], baseline: bool) -> Iterator[tuple[str, Any]]:
    yield from (
        (name, v) for name, v in row.items() if not isinstance(v, dict) and name != "against_pose"
    )
    pose = row.get("against_pose") or {}
    yield "against_pose", pose.get("verdict")
    yield "baseline", baseline
    yield "recipe", None if baseline else row["settings"].get("recipe", DEFAULT_RECIPE)
    yield from (
        (name, plain(v) if isinstance(v, list) else v) for name, v in row["settings"].items()
    )
    for split, figures in (("test", row), ("val", row["validation"])):
        for part, suffix in (("metrics", ""), ("difference", "_difference")):
            for metric, interval in figures[part].items():
                stem = f"{split}/{metric}{suffix}"
                yield stem, interval["mean"]
                yield from ((f"{stem}_{end}", interval[end]) for end in ("low", "high"))
