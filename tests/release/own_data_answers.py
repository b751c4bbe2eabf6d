"""The questions put to a release's run on a user's own data, in the folder that holds it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

from crossground import Grounder, Searcher
from crossground.cli import app

STORE, PHOTOS, TABLE = Path("store"), Path("photos"), Path("pairs.csv")
ADAPTED = "results/release/models/retrieval/pairs/towers"
DETECTOR = "results/release/models/localization/boxed/detector"
PRETRAINED_TOWERS, PRETRAINED_DETECTOR = "networks/siglip", "networks/owlvit"
# A text that is unlike the training texts is answered by the plain model.
QUERY, UNFAMILIAR_QUERY = "ball dog a dog", "a red ball"
CAPTION = "[a red ball] lies near [a dog]"


def answers():
    return {"searches": searches(), "groundings": groundings(), "labels": labels()}


def searches():
    """Pictures are told by their file's name, and texts by their words."""
    photo = PHOTOS / "00.png"
    adapted, pretrained = (Searcher(model, "cpu", STORE) for model in (ADAPTED, PRETRAINED_TOWERS))
    plain = Searcher(ADAPTED, "cpu", STORE, matcher="zero_shot")
    found = {"unfamiliar": adapted.search(UNFAMILIAR_QUERY, folder=PHOTOS, top=5)}
    for gallery in ("test", "all"):
        found[f"{gallery} pictures"] = adapted.search(QUERY, top=5, gallery=gallery)
        found[f"{gallery} texts"] = adapted.search(image=photo, top=5, gallery=gallery)
    for name, searcher in {"adapted": adapted, "plain": plain, "pretrained": pretrained}.items():
        found[f"{name} folder"] = searcher.search(QUERY, folder=PHOTOS, top=5)
        found[f"{name} similar"] = searcher.search(image=photo, folder=PHOTOS, top=5)
        found[f"{name} table"] = searcher.index(table=TABLE).search(QUERY, top=5)
    return {
        name: [[Path(hit.content).name, hit.label, hit.score] for hit in hits]
        for name, hits in found.items()
    }


def groundings():
    found = {}
    for model in (DETECTOR, PRETRAINED_DETECTOR):
        grounder = Grounder(model, "cpu", STORE)
        found[model] = [
            [match.phrase, list(match.box), match.score]
            for photo in sorted(PHOTOS.iterdir())[:3]
            for match in grounder.ground(photo, CAPTION)
        ]
    return found


def labels():
    """What `crossground label` finds in each photo with the trained detector."""
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "boxes.json")
        arguments = [
            "label",
            str(PHOTOS),
            "--model",
            DETECTOR,
            "--device",
            "cpu",
            "--out",
            str(out),
        ]
        done = CliRunner().invoke(app, arguments, env={"CROSSGROUND_FEATURE_STORE": str(STORE)})
        assert done.exit_code == 0, done.output
        coco = json.loads(out.read_bytes())
    photos = {image["id"]: Path(image["file_name"]).name for image in coco["images"]}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    found = {name: [] for name in photos.values()}
    for box in coco["annotations"]:
        found[photos[box["image_id"]]].append([names[box["category_id"]], box["bbox"]])
    return {name: sorted(boxes) for name, boxes in found.items()}
