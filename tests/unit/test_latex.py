import re
import shutil
import subprocess

import pytest

from casa_tune.store import open_store
from stores import ablation, command

ARMS = {
    "base": [5.0, 9.0, 7.0],
    "up": [5.5, 9.52, 7.48],
    "down": [4.5, 8.48, 6.52],
    r"50% & $x_1$ \input{a} #~^": [5.9, 8.1, 7.6],
}


@pytest.fixture
def store(tmp_path):
    opened = open_store(tmp_path / "store")
    ablation(opened, ARMS)
    return opened


def printed(store, *options):
    text = command(store, "report", "study", *options).stdout
    return "\n".join(line for line in text.splitlines() if not line.startswith("%"))


def test_a_table_has_a_label_a_short_caption_marks_and_its_best_value_in_bold(store):
    latex = printed(store, "--format", "latex")
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert labels == ["tab:study-swings", "tab:study-swings-metrics"]
    assert re.findall(r"\\caption\{(.*)\}", latex)[0] == r"event\_error (\%) on swings."
    first, second = latex.split(r"\end{table")[:2]
    assert re.findall(r"\\textbf\{(.*?)\}", first) == ["6.50", "6.50"]
    assert r"\textbf{30.00}" in second  # more is better there, and the clock has most
    marks = [line.split(" & ")[-1] for line in first.splitlines() if "scriptsize" in line]
    assert marks == [r" \\", r"$\circ$ \\", r"$\bullet$ \\", r"? \\"]
    assert "about" not in latex


def test_tabular_has_nothing_around_it(store):
    lines = printed(store, "--format", "tabular").splitlines()
    assert (lines[0][:15], lines[-1]) == (r"\begin{tabular}", r"\end{tabular}%")
    assert r"arm & ap\_5 \\" in printed(store, "--format", "tabular", "--metric", "ap_5")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_tables_and_charts_fit_an_article_of_two_columns(store, tmp_path):
    command(store, "report", "study", "--out", tmp_path / "all.tex", "--figures", tmp_path)
    command(store, "report", "study", "--out", tmp_path / "one.tex", "--format", "tabular")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\setlength{\textwidth}{6.75in}\setlength{\columnsep}{0.25in}\begin{document}\input{all}"
        r"\begin{table*}\input{one}\end{table*}"
        r"\noindent\includegraphics{study-swings-changes}\end{document}"
    )
    arguments = ["pdflatex", "-halt-on-error", "paper"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
