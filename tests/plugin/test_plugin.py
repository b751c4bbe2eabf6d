"""One part of each kind from another package. Its matcher is the one in docs/extending.md, and the
tutorial's matcher joins it from a file."""

import json
import re
import shutil
import tomllib
from pathlib import Path
from zipfile import ZipFile

import jsonschema
import pytest
import yaml
from PIL import Image

from crossground.specs.loading import load_config
from crossground.store.arrays import array_notes
from crossground.store.tables import read_table
from helpers import ROOT, command, planned_jobs

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
TUTORIAL = (ROOT / "docs/tutorials/method.md").read_text("utf-8")
CONFIG = {
    "experiments": [{"dataset": "swatches", "features": ["rgb"]}],
    "datasets": {"swatches": {"format": "named", "path": "swatches", "shards": 1, "seeds": [0]}},
    "features": {"rgb": {"images": {"kind": "colour"}, "texts": {"kind": "colour"}}},
    "retrieval": {"matchers": ["ridge", "zero_shot"], "rerankers": ["flip"]},
}
WITHOUT_TORCH = """
import runpy, sys
sys.modules['torch'] = sys.modules['sklearn'] = None
runpy.run_module('snakemake', run_name='__main__')
"""
TRAINING = """
import sys
from pathlib import Path
from crossground.demo.features import write_scene_features
from crossground.localization.examples import Examples
from crossground.localization.inference import accuracies
from crossground.localization.models.base import load_localizer, save_localizer
from crossground.localization.training.loop import train
from crossground.localization.training.stages import new_localizer
from crossground.specs.catalogue import parse_settings
from helpers import read_dataset

files = write_scene_features(read_dataset([sys.argv[1]], {"format": "flickr30k"}), Path())
splits = Examples(files, "train"), Examples(files, "val")
settings = parse_settings("localizer", {"kind": "bilinear", "learning_rate": 0.1})
model = new_localizer(settings, splits[0], None, 0, "cpu")
before = train(model, *splits, settings, 3, 0)[0]["accuracy"]
save_localizer("model", model)
print(before, *accuracies(load_localizer("model"), splits[1], [0]))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a module where the package is installed, as pip would leave it."""
    site = tmp_path / "site"
    package = shutil.copytree(Path(__file__).with_name("acme_parts"), site / "acme_parts")
    (package / "ridge.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["project"]
    ((group, entries),) = project["entry-points"].items()
    others = "folder flip bilinear colours:IMAGES colours:TEXTS".split()
    entries |= {f"part{n}": f"acme_parts.{name}" for n, name in enumerate(others)}
    (info := site / "acme_parts-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-parts\nVersion: 1\n")
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    (tmp_path / "without_torch.py").write_text(WITHOUT_TORCH)

    def ran(module, *arguments, config=None, **options):
        if config:
            (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
            arguments = (*arguments, "-c1", "-s", ROOT / "Snakefile", "--configfile", "c.yaml")
        path = f"{site}:{ROOT / 'tests'}:{ROOT / 'workflow'}"
        return command(module, *arguments, cwd=tmp_path, PYTHONPATH=path, **options).stdout

    return ran


def test_its_format_encoders_matcher_and_reranker_run_and_are_reported(run, tmp_path):
    (tmp_path / "swatches").mkdir()
    for colour in ("red", "lime", "blue"):
        for n in range(8):
            Image.new("RGB", (4, 4), colour).point(lambda value, n=n: abs(value - n)).save(
                tmp_path / f"swatches/{colour}-{colour} swatch {n}.png"
            )
    (tmp_path / "towers.py").write_text(re.search(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)[1])
    added = {"matchers": ["ridge", "zero_shot", "towers"], "grids": {"towers": {"steps": [1, 30]}}}
    config = CONFIG | {"plugins": ["towers.py"]}
    config["retrieval"] = CONFIG["retrieval"] | added | {"baseline": "ridge"}
    printed = run("snakemake", "all", "bundle", config=config)
    assert "Next: CROSSGROUND_PLUGINS=towers.py crossground search" in printed
    results = tmp_path / "results/c"
    maps = read_table(results / "metrics/retrieval.parquet").query("metric == 'map'")
    assert set(maps["matcher"]) == set(added["matchers"]) and (maps["reranker"] == "flip").any()
    assert list(maps["value"]) == pytest.approx([1] * len(maps))  # so the sign was tuned
    fitted = array_notes(results / "retrieval/swatches/rgb/seed-0/ridge.safetensors")
    assert fitted["settings"] == {"penalty": 0.1}
    report = (results / "report.html").read_text("utf-8")
    assert "<dt>Flipped</dt><dd>May turn the order round." in report and ">Ridge</th>" in report

    table = (results / "tables/retrieval/swatches/rgb/rankings.tex").read_text("utf-8")
    assert "the run's baseline, Ridge" in table and re.search(r"Towers & .*\(\S+ to \S+\)", table)
    with ZipFile(results / "bundle.zip") as bundle:
        assert bundle.read("plugins/towers.py") == (tmp_path / "towers.py").read_bytes()
        assert b"acme-parts==1" in bundle.read("requirements.txt")
        bundle.extractall(tmp_path)
    assert read_table(tmp_path / "expected/metrics/retrieval.parquet").equals(
        read_table(results / "metrics/retrieval.parquet")
    )

    # The bundle's config stands for the run's own, so only the edit makes jobs run again.
    with (tmp_path / "site/acme_parts/flip.py").open("a") as source:
        source.write("EDITED = True\n")
    repeated = yaml.safe_load((tmp_path / "config.yaml").read_text("utf-8"))
    jobs = planned_jobs(run("snakemake", "-n", config=repeated))
    assert jobs["rank"] == 3 and "encode_images" not in jobs
    message = run("without_torch", "-n", config=CONFIG, check=False)
    assert "the record in acme_parts.colours:IMAGES cannot be read (import of torch" in message


def test_its_localizer_which_imports_torch_is_planned_and_trains(run, corpus, tmp_path):
    config = {
        "experiments": [{"dataset": "flickr30k", "features": ["classic"]}],
        "features": {"classic": {"localizer": {"kind": "bilinear", "scale": 2}}},
    }
    jobs = planned_jobs(run("snakemake", "-n", config=config))
    assert jobs["train_bipartite"] == 1 and "fit_cca" not in jobs
    (tmp_path / "training.py").write_text(TRAINING)
    before, after = map(float, run("training", corpus / "flickr30k").split()[-2:])
    assert after > before + 0.3


def test_its_record_is_what_an_import_gives(run, tmp_path):
    source = (tmp_path / "site/acme_parts/flip.py").read_text()
    source = source.replace("(-1, 1)", "tuple(SIGNS)")
    source = source.replace("\nclass ", "\nSIGNS = [-1]\nSIGNS.extend([1, 10])\nclass ", 1)
    (tmp_path / "site/acme_parts/flip.py").write_text(source)
    assert "| `sign` | `[-1, 1, 10]` |" in run("crossground", "config")


def test_its_settings_are_checked_and_documented(run, tmp_path):
    wrong = {"retrieval": {"rerankers": ["flipp"], "grids": {"ridge": {"penalti": [1]}}}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(wrong))
    message = run("crossground", "check", "--offline", "--configfile", "c.yaml", check=False)
    assert "retrieval.rerankers.0: unknown value 'flipp'; did you mean 'flip'?" in message
    assert "retrieval.grids.ridge: unknown key 'penalti'; did you mean 'penalty'?" in message
    page = run("crossground", "config")
    for heading in ("format: named", "images.kind: colour", "localizer.kind: bilinear"):
        assert f"### `{heading}`" in page
    assert "| `sign` | `[-1, 1]` | What the similarity is multiplied by |" in page
    schema = jsonschema.Draft202012Validator(json.loads(run("crossground", "config", "--schema")))
    merged = load_config({}).as_dict()
    merged["features"]["classic"]["images"] = images = {"kind": "colour", "gamma": 2}
    assert schema.is_valid(merged)
    images["gamma"] = 0
    assert not schema.is_valid(merged)
