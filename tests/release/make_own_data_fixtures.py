"""Records what a release stores for a user's own data: two exports, indexes and a feature store.

    PYTHONPATH=RELEASE/workflow python tests/release/make_own_data_fixtures.py WORK ARCHIVE

RELEASE is a checkout of the released commit, and WORK a new folder. The stored files name both,
and Python's own folder, so choose paths that say nothing of you, such as /tmp/release. A release's
archive is made once and never again: test_own_data_release.py holds every later version to it.
"""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from crossground.demo.drawing import COLOURS, GROUNDS, HEIGHT, WIDTH, Canvas, pick
from networks import save, save_detector, save_dual
from release import own_data_answers as asked

CLASSES, PHOTO_COUNT = ("ball", "dog"), 40
OWLVIT = {"kind": "owlvit", "model": f"./{asked.PRETRAINED_DETECTOR}"}
CONFIG = {
    "name": "release",
    "feature_store": str(asked.STORE),
    "precision": "float32",
    "experiments": [
        {"dataset": "pairs", "features": ["towers"]},
        {"dataset": "boxed", "features": ["detector"]},
    ],
    "datasets": {
        "pairs": {"format": "table", "path": str(asked.TABLE), "shards": 1},
        "boxed": {"format": "coco_boxes", "path": "boxes.json", "image_dir": "photos", "shards": 1},
    },
    "features": {
        "towers": {"dual": f"./{asked.PRETRAINED_TOWERS}"},
        "detector": {"regions": OWLVIT, "phrases": OWLVIT, "localizer": {"kind": "contextual"}},
    },
    "retrieval": {
        "seeds": [0],
        "matchers": ["zero_shot", "adapted"],
        "rerankers": ["none"],
        "keep_recall": False,
        # Every term of the adapted score is in use.
        "grids": {"adapted": {"penalty": [500], "normalise": [0.5], "class_weight": [0.4]}},
    },
    "localization": {"detector": {"steps": 400}},
}


def write_inputs():
    rng, rows, images, boxes = np.random.default_rng(0), [], [], []
    asked.PHOTOS.mkdir()
    for number in range(PHOTO_COUNT):
        name, label = f"{number:02}.png", CLASSES[number % 2]
        x, y, side = rng.integers([0, 0, 45], [100, 60, 60]).tolist()
        canvas = Canvas(pick(rng, GROUNDS), int(rng.integers(50, 70)))
        canvas.draw(label, (x, y, x + side, y + side), pick(rng, COLOURS))
        canvas.image.save(asked.PHOTOS / name)
        # The tokenizer knows four words. The last three spell the row's number in base four.
        ending = [("a", "red", "dog", "ball")[number // 4**place % 4] for place in range(3)]
        rows.append({"image": f"photos/{name}", "text": " ".join([label, *ending]), "label": label})
        images.append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
        boxes.append(
            {
                "id": number,
                "image_id": number,
                "category_id": number % 2,
                "bbox": [x, y, side, side],
            }
        )
    pd.DataFrame(rows).to_csv(asked.TABLE, index=False)
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES)]
    coco = {"images": images, "annotations": boxes, "categories": categories}
    Path("boxes.json").write_text(json.dumps(coco))
    Path("config.yaml").write_text(yaml.safe_dump(CONFIG))


def write_networks():
    torch.manual_seed(0)
    towers, *_ = save_dual("siglip", asked.PRETRAINED_TOWERS)
    for parameter in towers.parameters():
        if parameter.ndim > 1:  # as initialised, all inputs give nearly the same vector
            torch.nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    save(towers, asked.PRETRAINED_TOWERS)
    # A file that the model does not need was part of its key in the store all the same.
    Path(asked.PRETRAINED_TOWERS, "README.md").write_text("A generated model.\n")
    save_detector(asked.PRETRAINED_DETECTOR)


def kept(member):
    """All but pictures of results, pages and logs."""
    blank = member.replace(uname="", gname="", uid=0, gid=0, deep=False)
    return None if re.search(r"/(figures|logs|benchmarks)\b|\.html$", member.name) else blank


def main(work, archive):
    work.mkdir()
    os.chdir(work)
    write_inputs()
    write_networks()
    run = [sys.executable, "-m", "crossground", "run", "--configfile", "config.yaml", "-c1"]
    subprocess.run(run, check=True)
    # As on a processor without bfloat16, so that any machine can ask for the same vectors.
    with patch("crossground.runtime.precision.has_bfloat16", return_value=False):
        record = {"folder": str(work), "answers": asked.answers()}
    searches = record["answers"]["searches"]
    assert searches["adapted folder"][0][2] != pytest.approx(searches["plain folder"][0][2], 0.01)
    Path("record.json").write_text(json.dumps(record))
    names = "boxes.json config.yaml networks pairs.csv photos record.json results store"
    with tarfile.open(archive, "w:xz") as packed:
        for name in names.split():
            packed.add(name, filter=kept)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
