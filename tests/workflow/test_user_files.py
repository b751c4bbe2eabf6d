"""Every kind of file that a user gives: under an awkward name, and swapped for an older one."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from crossground.data.file_names import slug
from crossground.pipeline.plans.sources import Sources
from crossground.specs.loading import load_config
from crossground.store.arrays import read_arrays
from crossground.store.tables import read_table
from helpers import AWKWARD, ROOT, command, refusal

MODEL = f"{AWKWARD}/{{network}}"
OUT = "results/c"
TARGETS = {
    "array": f"{OUT}/data/ready/published/images.safetensors",
    "labels": f"{OUT}/data/labelled/published/images.parquet",
    "table": f"{OUT}/data/rows/raw/texts.parquet",
    "image": f"{OUT}/data/photos/raw/images.parquet",
    "model": f"resources/models/{slug(MODEL)}",
    "proposals": f"{OUT}/features/scenes/classic/proposals/0.safetensors",
    "archive": f"{OUT}/data/wikipedia/published/images.parquet",
}


def write_files(folder, version, corpus):
    """Each target reads one file that differs between the versions, though not in size."""
    folder.mkdir()
    np.save(folder / "{a}.npy", np.arange(16.0).reshape(8, 2) + 1 + version)
    np.save(folder / "still.npy", np.arange(16.0).reshape(8, 2))
    (folder / "labels.csv").write_text("label\n" + f"a{version}\nb\n" * 4)
    (folder / "still.csv").write_text("label\n" + "a\nb\n" * 4)
    for number in range(8):
        Image.new("RGB", (40, 40), (30 * number, 0, 0)).save(folder / f"{number}.png")
    Image.new("RGB", (40, 40), ("lime", "blue")[version]).save(folder / "{b}.bmp")
    others = "".join(f"{number}.png,picture {number},{number % 2}\n" for number in range(1, 8))
    firsts = {"rows": f"0.png,{{c}} {version}", "photos": "{b}.bmp,one"}
    for name, first in firsts.items():
        (folder / f"{name}.csv").write_text(f"image,text,label\n{first},0\n{others}")
    (folder / "{network}").mkdir()
    (folder / "{network}/model.safetensors").write_text(f"weights {version}")
    sentence = {"text": "A dog", "phrases": [{"text": "A dog", "boxes": [[1, 1, 20, 20]]}]}
    scenes = [
        {"image": f"{number}.png", "split": split, "sentences": [sentence]}
        for number, split in enumerate(["train", "val", "test"])
    ]
    (folder / "scenes.jsonl").write_text("\n".join(map(json.dumps, scenes)))
    boxes = "".join(f"{number}.png,0,0,{20 + version},30\n" for number in range(3))
    (folder / "{boxes}.csv").write_text(f"image_id,x1,y1,x2,y2\n{boxes}")
    with zipfile.ZipFile(folder / "{wiki}.zip", "w") as archive:
        for path in [*corpus.glob("wikipedia/*.list"), *corpus.glob("wikipedia/*.mat")]:
            content = path.read_bytes()
            if path.name == "categories.list":
                content = b"".join(b"%d%s\n" % (version, name) for name in content.split())
            archive.writestr(path.name, content)
    for path in folder.rglob("*"):
        os.utime(path, (10**9, 10**9))


def config():
    def arrays(features, table):
        side = {"features": f"{AWKWARD}/{features}", "table": f"{AWKWARD}/{table}"}
        return {"format": "arrays", "images": side, "texts": side}

    def listed(kind, name):
        return {"format": kind, "path": f"{AWKWARD}/{name}", "shards": 1}

    features = dict.fromkeys(["ready", "labelled", "wikipedia"], "published")
    features |= dict.fromkeys(["rows", "photos", "scenes"], "classic")
    return {
        "feature_store": f"{AWKWARD} store",
        "experiments": [{"dataset": name, "features": [kind]} for name, kind in features.items()],
        "datasets": {
            "ready": arrays("{a}.npy", "still.csv"),
            "labelled": arrays("still.npy", "labels.csv"),
            "rows": listed("table", "rows.csv"),
            "photos": listed("table", "photos.csv"),
            "scenes": listed("jsonl", "scenes.jsonl"),
            "wikipedia": {"path": f"{AWKWARD}/{{wiki}}.zip"},
        },
        "features": {
            "classic": {
                "images": {"model": MODEL},
                "proposals": {"kind": "file", "file": f"{AWKWARD}/{{boxes}}.csv"},
            },
        },
    }


def outcomes(project):
    arguments = [*TARGETS.values(), "-c2", "-s", ROOT / "Snakefile", "--configfile", "c.json"]
    command("snakemake", *arguments, cwd=project)
    paths = {kind: project / target for kind, target in TARGETS.items()}
    return {
        "array": read_arrays(paths["array"])[0]["vectors"][0, 0],
        "labels": read_table(paths["labels"])["label"][0],
        "table": read_table(paths["table"])["text"][0],
        "proposals": read_arrays(paths["proposals"])[0]["boxes"][0].tolist(),
        "archive": {label[0] for label in read_table(paths["archive"])["label"]},
        "model": (paths["model"] / "model.safetensors").read_text(),
    }


def expected(version):
    return {
        "array": 1.0 + version,
        "labels": f"a{version}",
        "table": f"{{c}} {version}",
        "proposals": [0, 0, 20 + version, 30],
        "archive": {str(version)},
        "model": f"weights {version}",
    }


def test_awkward_names_are_read_and_read_again_when_their_contents_change(corpus, tmp_path):
    (project := tmp_path / f"project {AWKWARD}").mkdir()
    (project / "c.json").write_text(json.dumps(config()))
    write_files(project / AWKWARD, 0, corpus)
    assert outcomes(project) == expected(0)
    first_read = (project / TARGETS["image"]).stat().st_mtime_ns

    write_files(tmp_path / "other", 1, corpus)
    shutil.copytree(tmp_path / "other", project / AWKWARD, dirs_exist_ok=True)  # as `cp -p` does
    assert outcomes(project) == expected(1)
    assert (project / TARGETS["image"]).stat().st_mtime_ns > first_read


@pytest.mark.parametrize("folder", ["shared {x}", "<shared>"])
def test_a_folder_that_snakemake_cannot_write_to_is_refused(folder):
    message = refusal(Sources, load_config({"resources_dir": folder}))
    assert message.startswith(folder) and "resources_dir" in message
