import pandas as pd
import pytest

from crossground.reporting.tables.published import retrieval_protocol
from crossground.reporting.tables.retrieval import retrieval_tables
from crossground.reporting.tables.text_table import TextTable

TABLE = TextTable("a_b", "5% & more", ["Name", "mAP"], [["x|<b>\\input{y}", "1.0 ± 0.1"]])


def test_markdown_keeps_text_as_text():
    assert r"| x\|\<b>\\input{y} | 1.0 ± 0.1 |" in TABLE.markdown().splitlines()


def test_latex_keeps_text_as_text():
    lines = TABLE.latex().splitlines()
    assert r"\caption{a\_b. 5\% \& more}" in lines
    assert r"x$|$$<$b$>$\textbackslash{}input\{y\} & 1.0 $\pm$ 0.1 \\" in lines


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
    assert [row[1:] for row in map_rows(**change)[0]] == [["Baseline", "50.0"]]


def test_a_papers_row_appears_only_where_it_has_a_figure():
    cca, wordnet = map_rows()
    assert [row[1:] for row in cca] == [["Baseline", "50.0"], ["Paper: Baseline", "29.5"]]
    assert [row[1:] for row in wordnet] == [["Baseline", "50.0"]]
