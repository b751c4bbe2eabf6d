"""The docs' links and references lead somewhere."""

import re

import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("[cr]*/README.md")]


def prose(doc):
    return re.sub(r"```.*?```|\$\$.*?\$\$", "", doc.read_text("utf-8"), flags=re.DOTALL)


def anchors(doc):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(doc))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("doc", PAGES, ids=lambda doc: str(doc.relative_to(ROOT)))
def test_every_link_and_named_function_exists(doc):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(doc)):
        target = doc.parent / path if path else doc
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    for path, name in re.findall(r"`([\w/]+\.py):(\w+)`", prose(doc)):
        source = (ROOT / "workflow/crossground" / path).read_text("utf-8")
        assert re.search(rf"(?m)^ *(def|class) {name}\b", source), (path, name)


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]*\.md)", prose(ROOT / "README.md")))
    assert linked == {str(doc.relative_to(ROOT)) for doc in ROOT.glob("docs/**/*.md")}
