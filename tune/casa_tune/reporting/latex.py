"""A report's tables for a paper. A user's names stay text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from casa_tune.reporting import tables
from casa_tune.reporting.model import Report
from casa_tune.reporting.notes import headline, notes, origins
from casa_tune.reporting.tables import Table
from casa_tune.reporting.text import Slugs, plain

_ESCAPES = str.maketrans(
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
_MARKS = {"better": r"$\bullet$", "worse": r"$\circ$", "no effect": r"$\approx$", "unclear": "?"}
_MARKS |= {"same results": "="}
_NEEDS = r"% Needs \usepackage{booktabs}."
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_NEGATIVE_FIGURE = re.compile(r"^-(?=\d+\.\d+( |$))")
_COLUMN_LETTERS = 66  # a wider table spans both columns of a page


def as_latex(report: Report, metrics: Sequence[str] = ()) -> str:
    """One `table` for each of the report's tables. The report's notes become comments."""
    lines = [f"{_NEEDS} With graphicx too, wide tables shrink to fit."]
    lines += [*_comments([headline(report), *notes(report)]), r"\providecommand{\resizebox}[3]{#3}"]
    labels = Slugs()
    for table in tables.tables(report, metrics):
        shown = _for_print(table)
        columns = zip(shown.header, *shown.body, *shown.footer, strict=True)
        wide = sum(max(map(_width, column)) + 2 for column in columns) > _COLUMN_LETTERS
        kind = "table*" if wide else "table"
        lines += [
            "",
            *_comments([table.title, *table.note.splitlines(), *origins(report)]),
            rf"\begin{{{kind}}}",
        ]
        lines += [r"\centering\small", rf"\caption{{{_text(table.caption or table.title)}.}}"]
        lines += [
            rf"\label{{tab:{labels.new(report.name, table.name or table.title)}}}",
            r"\smallskip",
            _SHRINK,
        ]
        lines += [*_tabular(shown), "}"]
        if key := _key(table):
            lines += [rf"\par\smallskip{{\footnotesize {key}\par}}"]
        lines += [rf"\end{{{kind}}}"]
    return "\n".join([*lines, ""])


def as_tabular(report: Report, metrics: Sequence[str] = ()) -> str:
    """The main table's `tabular` alone, for a `table` of one's own; with `metrics`, theirs."""
    section = next((s for s in report.sections if s.action is None), report.sections[0])
    table = tables.overview_table(report)
    if metrics:
        table = tables.metric_table(section, [name for name in metrics if name in section.scales])
    elif not table.body:
        table = tables.objective_table(section)
    comments = _comments(
        [headline(report), table.title, _key(table), *table.note.splitlines(), *notes(report)]
    )
    return "\n".join([_NEEDS, *comments, *_tabular(_for_print(table)), ""])


def _for_print(table: Table) -> Table:
    """With no column of seeds where all arms have the same, and with bare verdicts."""
    header = ["" if name == "verdict" else name for name in table.header]
    columns = [c for c, name in enumerate(header) if name != "seeds" or not _seeds(table)]

    def cells(row: list[str]) -> list[str]:
        return [row[c] if header[c] else _bare(row[c]) for c in columns]

    return replace(
        table,
        header=[header[column] for column in columns],
        body=[*map(cells, table.body)],
        footer=[*map(cells, table.footer)],
        align="".join(table.align[column] for column in columns),
    )


def _width(cell: str) -> float:
    mean, _, half = cell.partition(" ± ")
    return len(mean) + 0.8 * len(half) + bool(half)


def _seeds(table: Table) -> str:
    """The number of seeds, if it is all that their column says."""
    if "seeds" not in table.header:
        return ""
    said = {row[table.header.index("seeds")] for row in table.body + table.footer} - {""}
    return said.pop() if len(said) == 1 and min(said).isdigit() else ""


def _key(table: Table) -> str:
    rows, said = table.body + table.footer, []
    if "verdict" in table.header:
        used = {_bare(row[table.header.index("verdict")]) for row in rows}
        marks = ", ".join(f"{mark}~{word}" for word, mark in _MARKS.items() if word in used)
        against = f"Against {_text(table.against)}: " if table.against and marks else ""
        said.append(against + marks)
    if seeds := _seeds(table):
        said.append(f"{seeds} {'seed' if seeds == '1' else 'seeds'}")
    if any(" ± " in cell for row in rows for cell in row):
        said.append(r"$\pm$ is a 95\% interval" + f" over {table.covered}" * bool(table.covered))
    return "; ".join(filter(None, said)) + "." * any(said)


def _bare(verdict: str) -> str:
    return verdict.partition(" (")[0]


def _tabular(table: Table) -> Iterator[str]:
    best = {column: _best(table, column) for column in range(len(table.header))}

    def cell(column: int, text: str) -> str:
        if not table.header[column]:
            return _MARKS.get(text, "")
        if table.align[column] == "l":
            return _text(text)
        mean, _, half = text.partition(" ± ")
        written = _NEGATIVE_FIGURE.sub("$-$", _text(mean))
        written = rf"\textbf{{{written}}}" if mean == best[column] else written
        return rf"{written}\,{{\scriptsize$\pm${half}}}" if half else written

    yield from (rf"\begin{{tabular}}{{@{{}}{table.align}@{{}}}}", r"\toprule")
    yield " & ".join(map(_text, table.header)) + r" \\"
    for part in (table.body, table.footer):
        yield from [r"\midrule"] if part else []
        yield from (" & ".join(cell(*each) for each in enumerate(row)) + r" \\" for row in part)
    yield from (r"\bottomrule", r"\end{tabular}%")


def _best(table: Table, column: int) -> str | None:
    """The best mean of a column of scores, as it is written. The baselines compete too."""
    scale = table.scales.get(table.header[column]) if table.align[column] == "r" else None
    means = [row[column].partition(" ")[0] for row in table.body + table.footer]
    means = [mean for mean in means if mean not in ("", "n/a")]
    return min(means, key=lambda mean: scale.loss(float(mean)), default=None) if scale else None


def _comments(lines: Sequence[str]) -> list[str]:
    return [f"% {plain(line)}" for line in lines if line]


def _text(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", text.translate(_ESCAPES))
    return re.sub(r"^\(", "{(}", escaped)
