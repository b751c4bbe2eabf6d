import shutil
import subprocess

import pandas as pd
import pytest

from crossground.reporting.tables.localization import localization_tables
from crossground.reporting.tables.published import retrieval_protocol
from crossground.reporting.tables.retrieval import retrieval_tables
from crossground.reporting.tables.text_table import TextTable, write_tables
from helpers import refusal

TABLE = TextTable("a_b", "5% & more", ["Name", "mAP"], [["x|<b>\\input{y}", "1.0 ± 0.1"]])


def test_markdown_keeps_text_as_text():
    assert r"| x\|\<b>\\input{y} | 1.0 ± 0.1 |" in TABLE.markdown().splitlines()


def test_latex_keeps_text_as_text():
    lines = TABLE.latex().splitlines()
    assert r"\caption{a\_b. 5\% \& more}" in lines
    assert r"x$|$$<$b$>$\textbackslash{}input\{y\} & 1.0 $\pm$ 0.1 \\" in lines


def test_the_best_figures_are_bold_with_their_ties():
    rows = [["a", "9.5 ± 3.0", "-1.0"], ["b", "10.0 ± 0.1", "-1.0"], ["c", "10.0", "-1.0"]]
    table = TextTable("t", "", ["", "x", "y"], [*rows, ["Paper", "99.0", ""]], name="d/f/map")
    table.mark_columns(range(3))
    assert table.best == {(1, 1), (2, 1)} and "| c | **10.0** | -1.0 |" in table.markdown()
    assert {r"c & \textbf{10.0} & $-$1.0 \\", r"\label{tab:d:f:map}", r"\toprule"} <= set(
        table.latex().splitlines()
    )


def test_each_table_has_a_file_and_a_users_files_among_them_stay(tmp_path):
    def write(*names):
        tables = [TextTable(name, "", ["x"], [["y"]], name=name) for name in names]
        write_tables(tmp_path / "all.md", tmp_path / "all.tex", tables)

    write("a", "d/b")
    (tmp_path / "all/paper.tex").write_text("mine")
    write("a")
    assert {path.name for path in (tmp_path / "all").rglob("*")} == {"a.tex", "paper.tex"}
    (tmp_path / "all/a.tex").write_text("edited")
    assert "has changed since" in refusal(write, "a")


def test_the_papers_earlier_work_stands_beside_its_own_rows_and_is_never_bold():
    cells = [("cca", 0.3), ("structured", 0.4), ("upper_bound", 0.9)]
    metrics = pd.DataFrame(
        {"method": method, "value": value, "subset": subset}
        for method, value in cells
        for subset in ("all", "people")
    ).assign(dataset="flickr30k", features="f", protocol="merged", metric="accuracy", sd=None)
    flags = ("generated_data", "uses_annotated_chains", "uses_unseen_boxes")
    metrics = metrics.assign(n=1, seeds=1, **dict.fromkeys(flags, False))
    overall, by_type, _ = localization_tables(metrics, metrics.assign(baseline="")[:0])
    assert ["Paper: SCRC", "27.8", "", "", "27.8"] in overall.rows
    assert ["Paper: GroundR, later", "53.8"] in by_type.rows
    assert "Paper: SCRC" not in [row[0] for row in by_type.rows]
    assert overall.best == by_type.best == {(1, 1)}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX")
def test_the_demos_tables_and_figures_compile(demo, tmp_path):
    run = demo / "results/demo"
    (tmp_path / "awkward.tex").write_text(TABLE.latex(), "utf-8")
    tables = ["awkward.tex", *run.glob("tables/*/**/*.tex")]
    lines = [r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"]
    lines += [rf"\input{{{path}}}\clearpage" for path in tables]
    lines += [rf"\noindent\includegraphics[width=9cm]{{{path}}}\par" for path in run.rglob("*.pdf")]
    (tmp_path / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0 and b"Overfull \\hbox" not in done.stdout, done.stdout[-2000:]
    labels = [line.split("}")[0] for line in (tmp_path / "paper.aux").read_text().splitlines()]
    assert len({label for label in labels if label.startswith(r"\newlabel")}) == len(tables) > 15


def map_rows(data_format="pascal50s", train=750, test=250, relevance="class"):
    common = {"dataset": "pascal50s", "direction": "t2i", "reranker": "none", "seeds": 1}
    protocol = retrieval_protocol(data_format, {"train": train, "test": test})
    common |= {"relevance": relevance, "paper_protocol": protocol}
    common |= {"map": 0.5, "map_sd": None, "uses_gallery_labels": False, "generated_data": False}
    common |= {"metric": "recall_at_1", "value": 0.1, "map_without_partner": None}
    rows = pd.DataFrame([common | {"features": n, "matcher": n} for n in ("cca", "wordnet")])
    metrics = pd.concat(rows.assign(metric=f"recall_at_{k}") for k in (1, 5, 10))
    return [table.rows for table in retrieval_tables(rows, metrics) if "mAP" in table.title]


@pytest.mark.parametrize(
    "change", [{"relevance": "pair"}, {"data_format": "table"}, {"train": 900, "test": 100}]
)
def test_a_papers_row_appears_only_beside_its_own_protocol(change):
    assert [row[1:] for row in map_rows(**change)[0]] == [["No re-ranker", "50.0"]]


def test_a_papers_row_appears_only_where_it_has_a_figure():
    cca, wordnet = map_rows()
    assert [row[1:] for row in cca] == [["No re-ranker", "50.0"], ["Paper: No re-ranker", "29.5"]]
    assert [row[1:] for row in wordnet] == [["No re-ranker", "50.0"]]
