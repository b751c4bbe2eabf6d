"""Records what a release stores and answers, from generated data.

    PYTHONPATH=RELEASE/workflow python tests/release/make_fixtures.py RELEASE WORK ARCHIVE

RELEASE is a checkout of the released commit, and WORK a new folder. A release's archive is made
once and never again: test_release.py holds every later version to it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import torch
import transformers
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from crossground.demo.networks import write_seeded_network
from crossground.demo.people import write_flickr30k
from crossground.demo.pictures import draw_pictures, write_pascal
from networks import TEXT, VISION, save
from release.answers import answers, write_vgg_weights

LINEAR = {"kind": "linear", "embedding": 8, "geometry": True, "margin": 0.1, "batch_images": 5}
FISHER = {"kind": "fisher", "word_dimensions": 8, "components": 2, "dimensions": 12}
RESNET, SIGLIP, OWLVIT = ({"model": f"networks/{name}"} for name in ("resnet", "siglip", "owlvit"))
FEATURES = {
    "topics": {"images": RESNET | {"kind": "timm"}, "texts": {"kind": "lda", "topics": 6}},
    "towers": dict.fromkeys(("images", "texts"), SIGLIP | {"kind": "siglip"}),
    "sentences": {
        "images": RESNET | {"kind": "timm"},
        "texts": {"kind": "sentence", "model": "networks/bert"},
    },
    "pooled": {
        "proposals": {"kind": "edgeboxes", "count": 12},
        "regions": RESNET | {"kind": "roi_pooled", "size": 64},
        "phrases": FISHER,
        "localizer": LINEAR,
    },
    "vgg": {
        "proposals": {"kind": "file", "file": "proposals.csv"},
        "regions": {"kind": "fast_rcnn", "model": "networks/vgg", "short_side": 64},
        "phrases": FISHER,
        "localizer": LINEAR,
    },
    "detector": {
        "regions": OWLVIT | {"kind": "owlvit"},
        "phrases": OWLVIT | {"kind": "owlvit", "context_model": "networks/bert"},
        "localizer": {"kind": "contextual", "width": 8, "batch_images": 4},
    },
}
CONFIG = {
    "name": "release",
    "data_dir": "data",
    "experiments": [
        {"dataset": "pascal50s", "features": ["topics", "towers", "sentences"]},
        {"dataset": "flickr30k", "features": ["pooled", "vgg", "detector"]},
    ],
    "datasets": {"pascal50s": {"shards": 2}, "flickr30k": {"shards": 2}},
    "features": FEATURES,
    "retrieval": {"seeds": [0], "extra_captions": 1, "image_specificity": False},
}


def write_inputs():
    rng = np.random.default_rng(0)
    write_pascal(Path("data/pascal50s"), draw_pictures(rng, 6))
    write_flickr30k(Path("data/flickr30k"), rng, 20)
    for archive in Path("data").glob("*/*.zip"):
        shutil.unpack_archive(archive, archive.parent)
        archive.unlink()
    rows = ["image_id,x1,y1,x2,y2"]
    for path in sorted(Path("data/flickr30k").rglob("[0-9]*.jpg")):
        for x, y, width, height in rng.integers([0, 0, 20, 20], [80, 50, 80, 70], (12, 4)):
            rows.append(f"{path.stem},{x},{y},{x + width},{y + height}")
    Path("proposals.csv").write_text("\n".join(rows))
    Path("config.yaml").write_text(yaml.safe_dump(CONFIG))


def write_networks(folder):
    write_seeded_network(folder / "resnet", "resnet10t", 0, 64, channels=[8, 8, 16, 16])
    write_seeded_network(folder / "vgg", "vgg11", 0, 224, mlp_ratio=0.0625)
    write_vgg_weights(folder / "vgg")
    towers = {"text_config": TEXT, "vision_config": VISION}
    networks = {
        "siglip": transformers.SiglipModel(transformers.SiglipConfig(**towers)),
        "bert": transformers.BertModel(transformers.BertConfig(**TEXT)),
        "owlvit": transformers.OwlViTForObjectDetection(
            transformers.OwlViTConfig(**towers, projection_dim=16)
        ),
    }
    for name, network in networks.items():
        for parameter in network.parameters():
            if parameter.ndim > 1:  # as initialised, all inputs give nearly the same vector
                torch.nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
        save(network, folder / name)


def kept(member):
    """All but pictures of results, logs, and the VGG's weights, which a seed gives again."""
    dropped = r"/(figures|logs|benchmarks)\b|\.html$(?<!index\.html)|vgg[^/]*/model\.safetensors$"
    blank = member.replace(uname="", gname="", uid=0, gid=0, deep=False)
    return None if re.search(dropped, member.name) else blank


def main(release, work, archive):
    work.mkdir()
    os.chdir(work)
    write_inputs()
    write_networks(Path("networks"))
    snakemake = [sys.executable, "-m", "snakemake", "-s", release / "Snakefile"]
    subprocess.run([*snakemake, "-c2", "-q", "rules", "--configfile", "config.yaml"], check=True)
    listed = subprocess.check_output([*snakemake, "--list-rules"], text=True)
    shutil.copytree(release / "config", "presets", ignore=shutil.ignore_patterns("*.md"))
    manual = {name: (release / f"docs/{name}.md").read_text() for name in ("api", "own-data")}
    record = {
        "rules": re.findall(r"(?m)^(\w+)(?: \(|$)", listed),
        "examples": re.findall(r"(?s)```python\n(.*?)```", manual["api"]),
        "configs": re.findall(r"(?s)```yaml\n(.*?)```", manual["own-data"]),
    }
    Path("record.json").write_text(json.dumps(record | {"answers": answers(record["examples"])}))
    with tarfile.open(archive, "w:xz") as packed:
        for name in "config.yaml data networks presets proposals.csv record.json results".split():
            packed.add(name, filter=kept)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
