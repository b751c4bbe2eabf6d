"""What the demo leaves behind, and its use through the API and the command line."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from browsers import PHONE, fits_its_window, readable_labels
from crossground import Grounder, Searcher
from crossground.data.tables import span_pairs
from crossground.reporting.names import ranking_name
from crossground.store.arrays import read_arrays
from crossground.store.tables import read_table, table_notes
from helpers import NOT_IN_DEMO, ROOT, command, refusal

DEMO = ["--configfile", "config/demo.yaml"]


@pytest.fixture
def run(demo):
    return demo / "results/demo"


def test_the_tables_have_the_promised_columns_and_say_generated(run):
    promised = {
        "metrics/retrieval": "matcher reranker uses_gallery_labels direction seed metric value",
        "metrics/localization": "method protocol subset metric value n",
        "predictions/localization": "method image_id sentence phrase x1 y1 x2 y2 score",
    }
    for name, columns in promised.items():
        table = pd.read_parquet(run / f"{name}.parquet")
        assert {"dataset", "features", *columns.split()} <= set(table.columns)
        assert set(table["run"]) == {"demo"}
        assert table_notes(run / f"{name}.parquet")["provenance"]["generated_data"]
        if "value" in table:
            assert table["value"].between(0, 1).all() and table["generated_data"].all()
    assert "Generated data" in (run / "tables/retrieval.md").read_text("utf-8")
    assert not (run / "figures/human_correlation.png").exists()


def test_every_plot_is_a_pdf_and_every_ranking_meets_the_baseline(run):
    plots, pdfs = (
        {p.with_suffix("") for p in run.glob(f"figures/**/*.{s}")} for s in ("png", "pdf")
    )
    assert plots == pdfs and run / "figures/pascal50s/classic/sweeps" in pdfs
    compared = read_table(run / "metrics/retrieval_comparisons.parquet").query("metric == 'map'")
    assert set(compared["baseline_matcher"]) == {"cca"}
    assert len(compared) == 2 * 6 * 5  # in each run, validation's choice stands for the baseline
    sweeps = read_table(run / "metrics/retrieval_sweeps.parquet").query("chosen")
    fitted = read_arrays(run / "retrieval/wikipedia/published/seed-0/cca.safetensors")[1]
    chosen = sweeps.query("dataset == 'wikipedia' and matcher == 'cca' and reranker == 'none'")
    assert dict(zip(chosen["setting"], chosen["number"], strict=True)) == fitted["settings"]


def test_the_methods_learn(run):
    maps = read_table(run / "metrics/retrieval.parquet").query("metric == 'map'")
    # splits x matchers x re-rankers x directions, and WordNet's rows
    assert len(maps) == 3 * 6 * 5 * 2 + 2 * 2
    assert maps["value"].min() > 0.35  # chance is about 0.2
    merged = read_table(run / "metrics/localization.parquet").query("protocol == 'merged'")
    measures = merged.query("method == 'cca' and subset == 'all'").set_index("metric")["value"]
    assert measures["accuracy_at_90"] < measures["accuracy"] < measures["recall_at_10"]
    accuracy = merged.query("metric == 'accuracy'")
    overall, pc = (
        accuracy[accuracy["subset"] == s].set_index("method")["value"] for s in ("all", "pc")
    )
    assert overall[["whole_image", "cca", "structured", "upper_bound"]].diff()[1:].min() > 0.05
    assert pc["structured"] > pc["structured_no_relations"]


def test_every_rule_ran_with_a_log_and_a_benchmark(run):
    rules = {
        n
        for f in (ROOT / "workflow/rules").iterdir()
        for n in re.findall(r"(?m)^rule (\w+)", f.read_text())
    }
    for folder in ("logs", "benchmarks"):
        assert rules - {path.stem for path in (run / folder).iterdir()} == NOT_IN_DEMO


def test_search_agrees_with_the_workflow_from_a_moved_folder(run, demo, tmp_path):
    folder = shutil.copytree(run / "models/retrieval/pascal50s/classic", tmp_path / "model")
    notes, searcher = json.loads((folder / "model.json").read_text()), Searcher(folder)
    matcher = notes["matcher"]
    queries = read_table(run / f"retrieval/pascal50s/classic/seed-0/{matcher}.queries.parquet")
    queries = queries[queries["reranker"] == notes["reranker"]]
    texts, images = (
        read_table(run / f"data/pascal50s/raw/{n}.parquet").set_index("id")
        for n in ("texts", "images")
    )
    for row in queries.query("direction == 't2i'")[:5].itertuples():
        assert [
            hit.id for hit in searcher.search(texts["text"][row.query_id], top=8, gallery="test")
        ] == list(row.top)
    for row in queries.query("direction == 'i2t'")[:5].itertuples():
        found = searcher.search(image=demo / images["path"][row.query_id], top=8, gallery="test")
        distinct = texts.loc[row.top].drop_duplicates("text")  # a search shows a text once
        assert [hit.label for hit in found[: len(distinct)]] == list(distinct["label"])
    pictures = demo / Path(images["path"].iloc[0]).parent
    gallery = searcher.search("a dog", top=99, gallery="test", image_dir=pictures)
    (tmp_path / "new").mkdir()
    for hit in gallery:
        shutil.copy(hit.content, tmp_path / "new")
    fresh = searcher.search("a dog", folder=tmp_path / "new", top=99)
    assert [hit.score for hit in fresh] == pytest.approx([hit.score for hit in gallery], abs=1e-4)
    assert "needs a localization model" in refusal(Grounder, folder)


def test_ground_agrees_with_the_workflow(run, demo, tmp_path):
    grounder = Grounder(
        shutil.copytree(run / "models/localization/flickr30k/classic", tmp_path / "m")
    )
    data = read_table(run / "data/flickr30k/sentences.parquet").merge(
        read_table(run / "data/flickr30k/images.parquet")
    )
    predictions = read_table(run / "predictions/localization.parquet").query(
        "method == 'structured'"
    )
    boxes = predictions.set_index(["image_id", "sentence"]).sort_index()[["x1", "y1", "x2", "y2"]]
    agree = []
    for row in data.query("split == 'test'")[:20].itertuples():
        found = grounder.ground(demo / row.path, row.text)
        assert [(grounding.start, grounding.end) for grounding in found] == span_pairs(row.spans)
        if all(
            grounding.present for grounding in found
        ):  # the benchmark gives an absent phrase a region too
            expected = boxes.loc[row.image_id, row.sentence].to_numpy().tolist()
            agree.append([list(grounding.box) for grounding in found] == expected)
    assert len(agree) > 10 and all(agree)
    assert [
        grounding.phrase
        for grounding in grounder.ground(demo / row.path, "A [man] and [his red hat]")
    ] == ["man", "his red hat"]
    assert "found no phrase" in refusal(grounder.ground, demo / row.path, " ")


def test_the_commands_print_json_and_draw(run, demo, tmp_path):
    search = "search", "a red car", "--model", run / "models/retrieval/pascal50s/classic"
    hits = json.loads(command("crossground", *search, "--top", 3, cwd=demo, stderr=None).stdout)
    assert [hit["label"] for hit in hits] == ["car"] * 3
    image = read_table(run / "data/flickr30k/images.parquet")["path"].iloc[-1]
    done = command(
        "crossground",
        "ground",
        image,
        "A man shows his hat",
        "--model",
        run / "models/localization/flickr30k/classic",
        "--draw",
        tmp_path / "o.png",
        cwd=demo,
    )
    assert [grounding["phrase"] for grounding in json.loads(done.stdout)] == ["A man", "his hat"]
    assert Image.open(tmp_path / "o.png").size == (480, 360)
    failed = command("crossground", "search", "a dog", cwd=tmp_path, check=False)
    assert failed.returncode == 1 and failed.stdout.startswith(
        "Error: results/ holds 0 retrieval models"
    )


def test_an_export_searches_all_its_data_with_any_matcher_and_knows_its_limits(run):
    folder = run / "models/retrieval/pascal50s/classic"
    searcher, images = Searcher(folder), read_table(run / "data/pascal50s/raw/images.parquet")
    everything = {hit.id: hit.score for hit in searcher.search("a dog", top=999)}
    tested = {hit.id: hit.score for hit in searcher.search("a dog", top=999, gallery="test")}
    assert set(everything) == set(images["id"]) and len(tested) == len(images) / 4
    assert tested == pytest.approx({key: everything[key] for key in tested})
    assert searcher.search("a dog")[0].relevant and not searcher.search("xqzt")[0].relevant
    ranked = read_table(run / "retrieval/pascal50s/classic/seed-0/bitr.queries.parquet")
    row = ranked.query("reranker == 'none' and direction == 't2i'").iloc[0]
    text = read_table(run / "data/pascal50s/raw/texts.parquet").set_index("id")["text"][
        row["query_id"]
    ]
    assert [
        hit.id for hit in Searcher(folder, matcher="bitr").search(text, top=8, gallery="test")
    ] == list(row["top"])
    assert "did you mean 'bitr'" in refusal(Searcher, folder, matcher="bitter")


def test_the_api_pages_examples_run(demo, monkeypatch):
    monkeypatch.chdir(demo)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL
    )
    names = {}
    for block in blocks:
        exec(block, names)
    assert names["regions"].tolist() == [0, 2] and names["hits"][0].label == "car"


def read_as_a_newcomer(page):
    table = page.locator("details", has_text="with no gallery labels: pascal50s").locator("table")
    maps = list(map(float, table.locator("td:nth-child(3)").all_inner_texts()))
    assert set(table.locator("td:nth-child(3) b").all_inner_texts()) == {f"{max(maps):.1f}"}
    terms = page.text_content("#terms")
    assert all(
        term in terms for term in ("validation", "seed", "95% confidence", "classic. Images")
    )
    shown = {
        name: " ".join(
            page.locator("details", has_text=f"More figures: {name}")
            .locator("figcaption")
            .all_text_contents()
        )
        for name in ("pascal50s", "wikipedia")
    }
    assert all("falls (shaded)" in captions for captions in shown.values())
    # Ready features have no picture to show, so they get no figure of examples.
    assert "furthest up" in shown["pascal50s"] and "furthest up" not in shown["wikipedia"]
    assert page.locator("#queries .card img").count() and page.is_hidden(".ids-only")
    page.select_option("#queries .run", label="wikipedia, published: text to image")
    assert page.is_visible(".ids-only")


def test_the_report_compares_methods_in_a_browser(run, page):
    page.goto((run / "report.html").as_uri())
    assert "Generated data" in page.inner_text(".notice")
    read_as_a_newcomer(page)
    page.select_option("#queries .run", label="pascal50s, classic: text to image")
    page.select_option("#queries .side select >> nth=1", label="SM, Label control*")
    assert page.locator("#queries .side .card img").count() == 16
    assert len(set(page.locator("#queries .side >> nth=1 >> .card b").all_inner_texts()[:3])) == 1
    page.select_option("#groundings .side select >> nth=0", label="Whole image (classic)")
    assert "width: 100%" in page.get_attribute("#groundings .side .box >> nth=0", "style")
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")  # or raises
    assert page.evaluate("[...document.images].every(image => image.src.startsWith('data:'))")

    page.select_option("#queries .example", index=3)
    menus, cards = "(menus) => menus.map((menu) => menu.value)", page.locator("#queries .card")
    chosen = page.locator("select").evaluate_all(menus), cards.all_inner_texts()
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert (page.locator("select").evaluate_all(menus), cards.all_inner_texts()) == chosen

    page.set_viewport_size(PHONE)
    page.reload()
    assert readable_labels(page.locator("#groundings .truth")) and fits_its_window(page)
    page.get_by_text("Every method, as a chart").first.click()
    page.locator(".plot button").first.click()
    figure = page.locator("dialog img")
    assert (
        figure.evaluate("(image) => image.decode().then(() => image.width / image.naturalWidth)")
        > 0.75
    )


def test_snakemakes_own_report_builds(demo, tmp_path):
    command("snakemake", "--report", tmp_path / "r.html", *DEMO, cwd=demo)
    assert "specificity_by_class.png" in (tmp_path / "r.html").read_text("utf-8")


def test_a_bad_image_costs_its_track_and_the_report_holds_the_other(demo, tmp_path, page):
    copy = shutil.copytree(demo, tmp_path / "copy")
    run, local = copy / "results/demo", copy / "local"
    for archive in run.glob("corpus/flickr30k/*.zip"):
        shutil.unpack_archive(archive, local)
    for listing in run.glob("corpus/flickr30k/*.txt"):
        shutil.copy(listing, local)
    (bad := min(local.rglob("*.jpg"))).write_bytes(b"not a photo")
    (copy / "c.yaml").write_text("datasets: {flickr30k: {path: local}}")
    assert command("snakemake", "-c1", *DEMO, "c.yaml", cwd=copy, check=False).returncode == 1
    page.goto((run / "report.html").as_uri())
    assert all(text in page.inner_text("#outdated") for text in ("out of date", bad.name))
    assert page.locator("#groundings").count() == 1  # the earlier run's results stay
    run = run / "partial"
    page.goto((run / "report.html").as_uri())
    assert all(text in page.inner_text("#missing") for text in ("flickr30k, classic", bad.name))
    assert (page.locator("#queries").count(), page.locator("#groundings").count()) == (1, 0)
    assert read_table(run / "metrics/localization.parquet").empty  # not the last run's figures
    assert "incomplete" not in (run / "tables/retrieval.md").read_text("utf-8")


def test_ratings_give_the_human_figure(run, demo, tmp_path):
    """The ratings here are made up from a matcher's own scores, so they must correlate with it."""
    copy = shutil.copytree(demo, tmp_path / "copy")
    scores = read_table(run / "retrieval/pascal50s/classic/seed-0/cca.specificity.parquet")
    pairs = read_table(run / "study/pairs.parquet").merge(scores, on=["direction", "id"])
    ratings = pairs.assign(rating=(1 + 9 * pairs["specificity"].rank(pct=True)).round())
    pd.concat([ratings.assign(rater="a"), ratings.assign(rater="b")]).to_csv(copy / "r.csv")
    (copy / "c.yaml").write_text("retrieval: {human_study: {ratings: [r.csv]}}")
    command(
        "snakemake",
        "human_specificity",
        "-c1",
        "--allowed-rules",
        "human_specificity",
        *DEMO,
        "c.yaml",
        cwd=copy,
    )
    correlations = read_table(copy / "results/demo/metrics/human_correlation.parquet").query(
        "matcher == 'cca'"
    )
    assert (correlations["spearman"] > 0.9).all() and (correlations["p_value"] < 1e-6).all()
    assert Image.open(copy / "results/demo/figures/human_correlation.png").width > 1000


def test_the_ranking_with_the_best_validation_score_is_exported_and_named(run, page):
    folder, split = (
        run / "models/retrieval/pascal50s/classic",
        run / "retrieval/pascal50s/classic/seed-0",
    )
    fitted = {path.stem: read_arrays(path) for path in split.glob("*.safetensors")}
    scores = {
        (name, reranker): score[0]
        for name, (_, notes) in fitted.items()
        if "matcher" in notes
        for reranker, score in notes["validation"].items()
    }
    notes = json.loads((folder / "model.json").read_text())
    best = notes["matcher"], notes["reranker"]
    assert scores[best] == pytest.approx(max(scores.values())) and len(set(scores.values())) > 6
    np.testing.assert_equal(read_arrays(folder / "matcher.safetensors")[0], fitted[best[0]][0])
    page.goto((run / "report.html").as_uri())
    exported = rf"Exported the (first split's )?model \({re.escape(ranking_name(*best))}\) to "
    assert re.search(exported, page.inner_text(".verdict:has-text('pascal50s')"))
    page.select_option("#queries .run", label="pascal50s, classic: text to image")
    shown = page.inner_text("#queries .side select >> nth=0 >> option:checked")
    assert shown.lower() == ranking_name(*best).lower()


def test_an_exported_reranker_searches_as_the_workflow_ranked(run, tmp_path):
    folder = shutil.copytree(run / "models/retrieval/pascal50s/classic", tmp_path / "model")
    split, notes = (
        run / "retrieval/pascal50s/classic/seed-0",
        json.loads((folder / "model.json").read_text()),
    )
    shutil.copy(split / "cca.safetensors", folder / "matcher.safetensors")
    settings = read_arrays(split / "cca.safetensors")[1]["rerankers"]["normalised"]
    notes |= {"matcher": "cca", "reranker": "normalised", "reranker_settings": settings}
    (folder / "model.json").write_text(json.dumps(notes))
    texts = read_table(run / "data/pascal50s/raw/texts.parquet").set_index("id")["text"]
    tops = read_table(split / "cca.queries.parquet").query("direction == 't2i'")
    tops = tops.assign(top=tops["top"].map(tuple)).pivot(
        index="query_id", columns="reranker", values="top"
    )
    searcher, moved = Searcher(folder), tops["normalised"][tops["normalised"] != tops["none"]]
    assert len(moved)
    for key, top in moved[:5].items():
        assert tuple(hit.id for hit in searcher.search(texts[key], top=8, gallery="test")) == top
