"""The report as JSON, CSV, Markdown and LaTeX. In each, a user's names stay text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from casa.config import DEFAULT_RECIPE
from casa.data.table import to_csv
from casa_tune.reporting.model import Report
from casa_tune.reporting.notes import headline, notes, origins
from casa_tune.reporting.tables import Table, plain, tables

# An underscore inside a word is text already; `://`, `www.` and `@` would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {
        **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
        **{symbol: "{" + symbol + "}" for symbol in "[]*`"},  # `\\` would take them as options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_NEGATIVE_FIGURE = re.compile(r"^-(?=\d+\.\d+( |$))")


def as_json(report: Report) -> str:
    return json.dumps(report.to_json(), allow_nan=False) + "\n"


def as_csv(report: Report) -> str:
    """A line for each arm and baseline, with every figure of the JSON format."""
    rows = [dict(_flat(row, baseline=False)) for row in report.rows]
    rows += [dict(_flat(row, baseline=True)) for row in report.baselines]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return to_csv([columns, *([*map(row.get, columns)] for row in rows)])


def as_markdown(report: Report, metrics: Sequence[str] = ()) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", text)

    def line(cells: Sequence[str], bold: bool = False) -> str:
        first, *rest = map(escape, cells)
        return f"| {' | '.join([f'**{first.strip()}**' if bold else first, *rest])} |"

    lines = [f"## {escape(headline(report))}"]
    for table in tables(report, metrics):
        rule = line(["---:" if side == "r" else ":---" for side in table.align])
        lines += ["", f"### {escape(table.title)}", "", line(table.header), rule]
        lines += [line(row, i == table.best) for i, row in enumerate(table.body + table.footer)]
        lines += ["", escape(table.note)] if table.note else []
    return "\n".join([*lines, "", *(f"- {escape(note)}" for note in notes(report)), ""])


def as_latex(report: Report, metrics: Sequence[str] = ()) -> str:
    """One `table` for each of the report's tables, to be `\\input` into a paper."""
    lines = [r"% Needs \usepackage{booktabs}. With graphicx too, wide tables shrink to fit."]
    lines += [r"\providecommand{\resizebox}[3]{#3}"]
    for index, table in enumerate(tables(report, metrics)):
        caption = [f"{table.title}.", *filter(None, [table.note])]
        caption += origins(report) if index else [f"{headline(report)}.", *notes(report)]
        lines += ["", r"\begin{table}", r"\centering\small"]
        lines += [rf"\caption{{{_latex(' '.join(caption))}}}", _SHRINK]
        lines += [*_tabular(table), r"\end{table}"]
    return "\n".join([*lines, ""])


def _tabular(table: Table) -> Iterator[str]:
    def line(cells: Sequence[str], bold: bool = False) -> str:
        first, *rest = (_NEGATIVE_FIGURE.sub("$-$", _latex(cell)) for cell in cells)
        return " & ".join([rf"\textbf{{{first}}}" if bold else first, *rest]) + r" \\"

    yield from (rf"\begin{{tabular}}{{{table.align}}}", r"\toprule", line(table.header))
    for part in (table.body, table.footer):
        yield from [r"\midrule"] if part else []
        yield from (line(row, part is table.body and i == table.best) for i, row in enumerate(part))
    yield from (r"\bottomrule", r"\end{tabular}}")


def _latex(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))
    return re.sub(r"^\(", "{(}", escaped)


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
