"""The wheel outside the checkout, on a user's own data, and the workflow as a module."""

import json
import re
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import transformers
import yaml

from crossground import Grounder, Searcher
from crossground.demo.pictures import draw_pictures
from crossground.specs.loading import load_config
from crossground.store.tables import read_table
from helpers import ROOT, command, planned_jobs, read_dataset
from networks import TEXT, VISION, save

MARKUP = "</script><b id=bold>a</b> $x_{ dog"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which the unpacked wheel hides the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    command("hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return {"PYTHONPATH": str(folder / "site")}


def test_the_wheel_plans_the_demo_in_any_folder(installed, tmp_path):
    arguments = "run", "--preset", "demo", "-n", "retrieval"
    done = command("crossground", *arguments, cwd=tmp_path, python=sys.executable, **installed)
    jobs = planned_jobs(done.stdout)
    assert jobs["rank"] == 18 and "train_bipartite" not in jobs
    assert installed["PYTHONPATH"] in done.stdout


def test_the_documented_configs_for_own_data_are_valid():
    pages = "".join((ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("own-data", "boxes"))
    blocks = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    formats = {
        data.format
        for block in blocks
        for data in load_config(yaml.safe_load(block)).datasets.values()
    }
    assert formats >= {"table", "arrays", "jsonl", "coco", "voc", "yolo", "coco_boxes"}


def test_own_data_with_modern_parts_from_the_wheel(installed, corpus, tmp_path, page):
    folder, rows = tmp_path / "my données", []
    folder.mkdir()
    for number, (label, image, captions) in enumerate(draw_pictures(np.random.default_rng(0), 5)):
        image.save(folder / f"{number}.png")
        rows.append(
            {"Photo": f"{number}.png", "text": f"{captions[0]} {MARKUP}", "label": f"<i>{label}"}
        )
    pd.DataFrame(rows).to_csv(folder / "shop.csv", sep=";", index=False)
    pd.DataFrame(rows).set_axis(["image", "text", "note"], axis=1).to_csv(folder / "bare.csv")
    scenes, lines = read_dataset([corpus / "flickr30k"], {"format": "flickr30k"}), []
    for image in scenes.images.merge(scenes.sentences.query("sentence == 0")).itertuples():
        first = scenes.phrases[
            (scenes.phrases["image_id"] == image.image_id) & (scenes.phrases["sentence"] == 0)
        ]
        phrases = [
            {"text": p.text, "boxes": [p.boxes] if p.boxes else []} for p in first.itertuples()
        ]
        sentence = {"text": f"{image.text} {MARKUP}", "phrases": phrases}
        shutil.copy(image.path, folder)
        lines.append(
            json.dumps(
                {"image": f"{image.image_id}.jpg", "split": image.split, "sentences": [sentence]}
            )
        )
    (folder / "scenes.jsonl").write_text("\n".join(lines))
    siglip = transformers.SiglipModel(
        transformers.SiglipConfig(text_config=TEXT, vision_config=VISION)
    )
    detector = transformers.OwlViTConfig(text_config=TEXT, vision_config=VISION, projection_dim=16)
    towers = {"model": save(siglip, tmp_path / "siglip")[2]}
    owlvit = {
        "model": save(transformers.OwlViTForObjectDetection(detector), tmp_path / "owlvit")[2]
    }
    parts = {
        "images": towers,
        "texts": towers,
        "regions": owlvit,
        "phrases": owlvit | {"context_model": None},
        "localizer": {"second_opinion": towers["model"]},
    }
    config = {
        "name": "mine",
        "experiments": [
            {"dataset": name, "features": ["modern"]} for name in ("shop", "bare", "scenes")
        ],
        "datasets": {
            "shop": {
                "format": "table",
                "path": "my données/shop.csv",
                "columns": {"image": "photo"},
                "shards": 1,
                "seeds": [0],
            },
            "bare": {"format": "table", "path": "my données/bare.csv", "shards": 1, "seeds": [0]},
            "scenes": {"format": "jsonl", "path": "my données/scenes.jsonl", "shards": 1},
        },
        "features": {"modern": parts},
        "retrieval": {"matchers": ["posterior", "adapted"]},
        "localization": {"seeds": [0, 1]},
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    arguments = "crossground", "run", "--configfile", "mine.yaml", "--cores", 2
    shown = command(*arguments, cwd=tmp_path, **installed).stdout
    assert len(shown.splitlines()) < 60 and "jobs done" in shown and "localrule" not in shown
    assert (
        "against the zero-shot model's" in shown and "no classes, so these were left out" in shown
    )
    assert "Next: crossground ground" in shown and "results/mine/report.html" in shown
    assert "localrule" in next(tmp_path.glob(".snakemake/log/*")).read_text("utf-8")
    again = command(*arguments, cwd=tmp_path, **installed).stdout
    assert again.startswith("Nothing to be done") or "\nNothing to be done" in again
    assert again.partition("up to date.")[2] in shown
    assert "fit_matcher" in command(*arguments, "--list-rules", cwd=tmp_path, **installed).stdout

    run = tmp_path / "results/mine"
    for name in ("siglip", "owlvit", "resources"):  # the model folders need none of these
        shutil.rmtree(tmp_path / name)
    assert len(Searcher(run / "models/retrieval/shop/modern").search("a dog", gallery="test")) == 6
    assert len(
        Searcher(run / "models/retrieval/bare/modern").search("a dog", gallery="all", top=99)
    ) == len(rows)
    kinds = (
        read_table(run / "metrics/retrieval.parquet")
        .groupby(["dataset", "relevance"])["matcher"]
        .unique()
    )
    assert {key: set(matchers) for key, matchers in kinds.items()} == {
        ("bare", "pair"): {"zero_shot", "adapted"},
        ("shop", "class"): {"zero_shot", "adapted", "posterior"},
    }
    assert set(read_table(run / "metrics/retrieval_all_rows.parquet")["gallery"]) == {len(rows)}
    marked = re.sub("|".join(f"\\b{p['text']}\\b" for p in phrases), r"[\g<0>]", image.text)
    found = Grounder(run / "models/localization/scenes/modern").ground(image.path, marked)
    stage = json.loads((run / "models/localization/scenes/modern/model.json").read_text())["stage"]
    predictions = read_table(run / "predictions/localization.parquet")
    expected = predictions[predictions["method"] == stage][["x1", "y1", "x2", "y2"]][-len(found) :]
    assert [list(grounding.box) for grounding in found] == expected.to_numpy().tolist()
    seeds = read_table(run / "metrics/localization.parquet").groupby("method")["seeds"].max()
    assert seeds[["zero_shot", "bipartite", "structured"]].tolist() == [1, 2, 2]
    page.goto((run / "report.html").as_uri())
    page.select_option("#queries .run", label="shop, modern: image to text")
    assert MARKUP in page.inner_text("#queries .side .card >> nth=0") and "<i>" in page.inner_text(
        "#queries .query"
    )
    assert page.locator("#bold").count() == 0 and not re.search(
        "Paper|whisker", page.text_content("body")
    )


def test_another_workflow_uses_this_one_as_a_module(tmp_path):
    np.save(
        tmp_path / "x.npy",
        np.tile(np.eye(2), (8, 1)) + np.random.default_rng(0).normal(0, 0.01, (16, 2)),
    )
    (tmp_path / "labels.csv").write_text("label\n" + "a\nb\n" * 8)
    side = {"features": "x.npy", "table": "labels.csv"}
    config = {
        "experiments": [{"dataset": "mine", "features": ["published"]}],
        "datasets": {"mine": {"format": "arrays", "images": side, "texts": side, "paired": False}},
        "retrieval": {"matchers": ["c3a"], "rerankers": ["class_evidence"], "seeds": [0]},
    }
    (tmp_path / "Snakefile").write_text(
        f"module cg:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n    config: {config!r}\n"
        "use rule * from cg as cg_*\n"
    )
    command("snakemake", "cg_all", "-c2", cwd=tmp_path)
    maps = read_table(tmp_path / "results/full/metrics/retrieval.parquet").query("metric == 'map'")
    assert "class_evidence" in set(maps["reranker"])
    assert list(maps["value"]) == pytest.approx([1] * len(maps))
