from crossground.reporting.tables import Table

TABLE = Table("a_b", "5% & more", ["Name", "mAP"], [["x|<b>\\input{y}", "1.0 ± 0.1"]])


def test_markdown_keeps_text_as_text():
    assert r"| x\|\<b>\\input{y} | 1.0 ± 0.1 |" in TABLE.markdown().splitlines()


def test_latex_keeps_text_as_text():
    lines = TABLE.latex().splitlines()
    assert r"\caption{a\_b. 5\% \& more}" in lines
    assert r"x$|$$<$b$>$\textbackslash{}input\{y\} & 1.0 $\pm$ 0.1 \\" in lines
