"""Measures a zero-shot detector and the phrase finder, and shows how their constants were set.

`ANNOTATIONS` and `IMAGES` are folders of PASCAL VOC files. The first 300 ids are tested, and the
next 200 set the constants. `--flickr` names the folder of a run that has Flickr30K with `modern`
features, for the phrase finder and for the cut below which a phrase is absent. `--model` names
another detector, whose best threshold is then shown; `--flickr` is for OWL-ViT alone.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from crossground.data.annotations.named_boxes import CORNERS, Boxed
from crossground.data.boxes import HIT, iou
from crossground.data.files import Files
from crossground.data.formats.voc import read_pictures
from crossground.data.pictures.images import checked_size
from crossground.encoders.detectors import owlvit
from crossground.encoders.stored import Picture
from crossground.errors import Faults
from crossground.localization import presence
from crossground.localization.detection import instances
from crossground.localization.detection.average_precision import (
    THRESHOLDS,
    Matches,
    f1_by_cut,
    match_boxes,
    mean_precision,
)
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.language.noun_phrases import count_in, find_noun_phrases, one_of
from crossground.localization.language.phrase_finder import span_f1
from crossground.runtime.process import keep_freed_memory
from crossground.serving.boxes.box_model import BoxModel, open_box_model
from crossground.serving.boxes.region_model import RegionModel
from crossground.store.place import store_folder
from crossground.store.tables import read_table

TESTED, FOR_CONSTANTS, LEAST_SCORE = 300, 200, 1e-6
SPELLED = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}


def boxes_of(photos: list[Boxed]) -> pd.DataFrame:
    rows = [
        (photo.id, SPELLED.get(name, name), *box, ignored)
        for photo in photos
        for name, box, ignored in photo.boxes
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "ignored"])


def detect(model: BoxModel, photos: list[Boxed], names: list[str]) -> pd.DataFrame:
    pictures = [Picture(str(photo.path), checked_size(photo.path)) for photo in photos]
    rows = [
        (photo.id, name, *box, score)
        for photo, by_name in zip(
            photos, model.instances(pictures, names, LEAST_SCORE), strict=True
        )
        for name, found in zip(names, by_name, strict=True)
        for box, score in found
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "score"])


def presence_auroc(found: pd.DataFrame, truth: pd.DataFrame, ids: list[str]) -> float:
    """Returns the AUROC over photos and classes, less those with only difficult boxes."""
    best = found.groupby(["image_id", "name"])["score"].max()
    shown = (truth["ignored"] == "").groupby([truth["image_id"], truth["name"]]).any()
    pairs = [pair for pair in product(ids, truth["name"].unique()) if shown.get(pair, True)]
    return roc_auc_score([pair in shown for pair in pairs], [best.get(pair, 0) for pair in pairs])


def measure_detector(model: BoxModel, annotations: Path, images: Path) -> None:
    photos = read_pictures(Files([annotations, images]), Faults(annotations))
    photos.sort(key=lambda photo: photo.id)
    names = sorted(set(boxes_of(photos)["name"]))
    parts = {"constants": photos[TESTED : TESTED + FOR_CONSTANTS], "test": photos[:TESTED]}
    for part, members in parts.items():
        ids = [photo.id for photo in members]
        found, truth = detect(model, members, names), boxes_of(members)
        matches = match_boxes(found, truth, ids, THRESHOLDS[:1])
        print(
            f"{part}, {len(ids)} photos: AP50 {mean_precision(matches)[0]:.3f},",
            f"AUROC {presence_auroc(found, truth, ids):.3f},",
            f"F1 by default {f1_by_cut(matches, np.array([0.5]))[0]:.3f}",
        )
        if part == "constants":
            print(f"  The best threshold is {best_threshold(matches):.2f}; the cut aims at 0.5")


def best_threshold(matches: dict[str, Matches]) -> float:
    thresholds = expit(owlvit.SLOPE * np.arange(-2, 2.1, 0.25))
    return thresholds[f1_by_cut(matches, thresholds).argmax()]


def measure_phrases(model: RegionModel, run: Path) -> None:
    data, features = run / "data/flickr30k", run / "features/flickr30k/modern"
    sentences = read_table(data / "sentences.parquet").merge(read_table(data / "images.parquet"))
    sentences = sentences.query("split == 'val'")
    print(f"Phrase F1 {span_f1(sentences, find_noun_phrases):.3f}, on {len(sentences)} sentences")
    images, phrases, relations = (data / f"{n}.parquet" for n in ("images", "phrases", "relations"))
    regions = sorted(features.glob("regions/*.safetensors"))
    files = SceneFiles(images, phrases, relations, regions, features / "phrases.safetensors")
    validation, test = Examples(files, "val"), Examples(files, "test")
    width = test.for_inference(test.ids[0]).vectors.shape[1]
    detector = owlvit.OwlVit(model.phrases)
    _, cut = detector.presence
    usual = detector.queries(detector.usual_names, width).mean(axis=0).tolist()
    fitted = presence.fit_presence(None, validation, usual)
    print(f"On validation, {fitted and fitted[:2]}; the code has {detector.presence}")
    present, absent = presence.presence_scores(None, test, usual)
    truth = np.repeat([1, 0], [len(present), len(absent)])
    print(
        f"On test, AUROC {roc_auc_score(truth, np.append(present, absent)):.3f}. Called absent:",
        f"{np.mean(present < cut):.1%} of a photo's own phrases,",
        f"{np.mean(absent < cut):.1%} of another photo's",
    )
    measure_plurals(detector, read_table(phrases), test)


def measure_plurals(detector: owlvit.OwlVit, phrases: pd.DataFrame, test: Examples) -> None:
    """Scores the instances of the test phrases that are plural, and have from two to six boxes."""
    plural = phrases["boxes"].map(len).between(8, 24) & (phrases["text"].map(count_in) != 1)
    phrases, right, total = phrases[plural & phrases["image_id"].isin(test.ids)], 0, 0
    for row in phrases.itertuples():
        boxes, vectors = (test.regions.rows(row.image_id, n)[:-1] for n in ("boxes", "vectors"))
        (query,) = detector.queries([one_of(row.text)], vectors.shape[1])
        ranges, overlap = detector.plural, detector.overlap
        found = boxes[
            instances.several(boxes, vectors @ query, count_in(row.text), ranges, overlap)
        ]
        hits = iou(found[:, None], row.boxes.reshape(-1, 4)) >= HIT
        right += min(hits.any(axis=0).sum(), hits.any(axis=1).sum())
        total += sum(hits.shape)
    print(f"The instances of {len(phrases)} plural phrases: F1 {2 * right / total:.3f}")


def main(
    annotations: Path, images: Path, flickr: Path | None = None, model: str | None = None
) -> None:
    keep_freed_memory()
    opened = open_box_model(model, "auto", store_folder())
    measure_detector(opened, annotations, images)
    if flickr and isinstance(opened, RegionModel):
        measure_phrases(opened, flickr)


if __name__ == "__main__":
    typer.run(main)
