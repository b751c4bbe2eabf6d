"""Measures a zero-shot detector and the phrase finder, and shows how their constants were set.

`IMAGES` holds the 1,000 PASCAL-50S photos, and `ANNOTATIONS` their VOC files. After a seeded
shuffle, 300 photos are scored with the code's constants. The constants are also fitted anew on 210
other photos, and shown beside the code's. `--flickr` names the folder of a run that has Flickr30K
with `modern` features, for the phrase finder and for the cut below which a phrase is absent.
`--model` names another detector, whose best threshold is then shown; `--flickr` is for OWL-ViT
alone. `--mosaics` pastes tested photos into that many pictures, to measure tiles.
"""

import random
import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from crossground.data.annotations.named_boxes import CORNERS, Boxed
from crossground.data.boxes import HIT, iou
from crossground.data.files import Files
from crossground.data.formats.voc import read_pictures
from crossground.data.pictures.images import checked_size, load_image
from crossground.encoders.detectors import owlvit
from crossground.encoders.stored import Picture
from crossground.errors import Faults
from crossground.localization import presence
from crossground.localization.detection import instances
from crossground.localization.detection.average_precision import (
    THRESHOLDS,
    f1_by_cut,
    match_boxes,
    mean_precision,
)
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.language.noun_phrases import count_in, find_noun_phrases, one_of
from crossground.localization.language.phrase_finder import span_f1
from crossground.runtime.process import keep_freed_memory
from crossground.serving.boxes.box_model import BoxModel, open_box_model
from crossground.serving.boxes.found import verdict_of
from crossground.serving.boxes.region_grounding import RegionGrounding
from crossground.serving.boxes.region_model import RegionModel
from crossground.serving.boxes.tiles import tiled_instances
from crossground.store.place import store_folder
from crossground.store.tables import read_table

TUNING, TESTED = slice(210), slice(300, 600)  # queries.py tests on the same photos
LEAST_SCORE, OWN_CALLED_ABSENT = 1e-6, 0.05
MOSAIC, CELL = 4, 500  # the photos along each side of a mosaic, and the pixels of each
SPELLED = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}


def photos_in(folder: Path, annotations: Path, part: slice) -> list[Boxed]:
    """Returns a part of a folder's shuffled photos, with their boxes."""
    shuffled = sorted(folder.glob("*.jpg"))
    random.Random(0).shuffle(shuffled)
    with TemporaryDirectory() as chosen:
        for photo in shuffled[part]:
            shutil.copy(next(annotations.rglob(f"{photo.stem}.xml")), chosen)
        photos = read_pictures(Files([Path(chosen), folder]), Faults(annotations))
    return sorted(photos, key=lambda photo: photo.id)


def boxes_of(photos: list[Boxed]) -> pd.DataFrame:
    rows = [
        (photo.id, SPELLED.get(name, name), *box, ignored)
        for photo in photos
        for name, box, ignored in photo.boxes
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "ignored"])


def detect(model: BoxModel, photos: list[Boxed], names: list[str], tiles: int = 1) -> pd.DataFrame:
    pictures = [Picture(str(photo.path), checked_size(photo.path)) for photo in photos]
    rows = [
        (photo.id, name, *box, score)
        for photo, by_name in zip(
            photos, tiled_instances(model, pictures, names, LEAST_SCORE, tiles), strict=True
        )
        for name, found in zip(names, by_name, strict=True)
        for box, score in found
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "score"])


def best_scores(found: pd.DataFrame, truth: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """Has a row for each photo and class, less those with only difficult boxes."""
    best = found.groupby(["image_id", "name"])["score"].max()
    shown = (truth["ignored"] == "").groupby([truth["image_id"], truth["name"]]).any()
    pairs = [pair for pair in product(ids, truth["name"].unique()) if shown.get(pair, True)]
    return pd.DataFrame([(p in shown, best.get(p, 0)) for p in pairs], columns=["shown", "score"])


def measure_detector(
    model: BoxModel, photos: list[Boxed], names: list[str], title: str, tiles: int = 1
) -> None:
    ids = [photo.id for photo in photos]
    found, truth = detect(model, photos, names, tiles), boxes_of(photos)
    matches = match_boxes(found, truth, ids, THRESHOLDS[:1])
    best, thresholds = best_scores(found, truth, ids), expit(np.arange(-2.5, 2.6, 0.25))
    print(
        f"{title}, {len(ids)} photos: AP50 {mean_precision(matches)[0]:.3f},",
        f"AUROC {roc_auc_score(best['shown'], best['score']):.3f},",
        f"F1 by default {f1_by_cut(matches, np.array([0.5]))[0]:.3f},",
        f"best threshold {thresholds[f1_by_cut(matches, thresholds).argmax()]:.2f}",
    )
    print(best.groupby(best["score"].map(verdict_of))["shown"].agg(["size", "sum", "mean"]))


def fit_weights(model: RegionModel, photos: list[Boxed], names: list[str]) -> None:
    """Fits the log-odds that a box is right. The code's bias adds what gives the best F1."""
    detector, frames = owlvit.OwlVit(model.phrases), []
    for photo in photos:
        size = checked_size(photo.path)
        boxes, vectors = (
            rows[:-1] for rows in model.regions_of(Picture(str(photo.path), size), True)
        )
        logits = vectors @ model.queries(names, vectors.shape[1]).T
        for number, name in enumerate(names):
            places, evidence = detector.evidence(boxes, logits, number, size)
            frame = pd.DataFrame(evidence | dict(zip(CORNERS, boxes[places].T, strict=True)))
            frames.append(frame.assign(image_id=photo.id, name=name).query("below_best < 3")[:12])
    rows = pd.concat(frames).assign(score=lambda rows: rows["logit"])
    rows = rows.sort_values("score", ascending=False, kind="stable")
    matches = match_boxes(rows, boxes_of(photos), [photo.id for photo in photos], THRESHOLDS[:1])
    right = np.concatenate([matched.outcomes[0] for matched in matches.values()])
    evidence = rows.sort_values("name", kind="stable")[list(owlvit.WEIGHTS)].to_numpy(float)
    fitted = LogisticRegression(C=1e3).fit(evidence[right >= 0], right[right >= 0])
    print(f"Fitted: {fitted.coef_.round(2)}, {fitted.intercept_.round(2)}; code: {owlvit.WEIGHTS}")


def mosaics(photos: list[Boxed], count: int, folder: Path) -> list[Boxed]:
    """Pastes the photos side by side into large pictures, in which every thing is small."""
    made = []
    for number in range(count):
        image = Image.new("RGB", (MOSAIC * CELL,) * 2, "grey")
        made.append(Boxed("", str(number), folder / f"{number}.bmp", image.size))
        for place, photo in enumerate(photos[number * MOSAIC**2 :][: MOSAIC**2]):
            corner = place % MOSAIC * CELL, place // MOSAIC * CELL
            image.paste(load_image(photo.path), corner)
            for name, box, kind in photo.boxes:
                made[-1].boxes.append((name, np.add(box, corner * 2).tolist(), kind))
        image.save(made[-1].path)
    return made


def measure_phrases(model: RegionModel, run: Path) -> None:
    data, features = run / "data/flickr30k", run / "features/flickr30k/modern"
    sentences = read_table(data / "sentences.parquet").merge(read_table(data / "images.parquet"))
    sentences = sentences.query("split == 'val'")
    print(f"Phrase F1 {span_f1(sentences, find_noun_phrases):.3f}, on {len(sentences)} sentences")
    images, phrases, relations = (data / f"{n}.parquet" for n in ("images", "phrases", "relations"))
    regions = sorted(features.glob("regions/*.safetensors"))
    files = SceneFiles(images, phrases, relations, regions, features / "phrases.safetensors")
    validation, test = Examples(files, "val"), Examples(files, "test")
    paths = read_table(images).set_index("image_id")["path"].map(run.parents[1].joinpath)
    measure_presence(model, validation, test, paths)
    for examples in (validation, test):
        measure_plurals(model, read_table(phrases), examples)


def measure_presence(
    model: RegionModel, validation: Examples, test: Examples, paths: pd.Series
) -> None:
    """Fits the weights of presence on validation, and scores those of the code on test."""
    grounding, detector = RegionGrounding(model), owlvit.OwlVit(model.phrases)
    judge = grounding.presence(test.for_inference(test.ids[0]).vectors.shape[1])
    assert judge

    def evidence(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        rows, shown = list[tuple[float, float]](), list[bool]()
        for example, count in presence.with_strangers(examples):
            texts = example.sentences[0].texts
            opinions = np.asarray(grounding.consult(str(paths[example.image_id]), example))
            rows += zip(presence.best_scores(None, example, judge.usual), opinions, strict=True)
            shown += [place < count for place in range(len(texts))]
        return np.array(rows), np.array(shown)

    scores, shown = evidence(validation)
    slope, second = LogisticRegression(C=1e6, tol=1e-8).fit(scores, shown).coef_[0]
    cut = np.quantile(scores[shown] @ [1, second / slope], OWN_CALLED_ABSENT)
    print(f"On validation, {slope:.3f}, {cut:.2f}, {second / slope:.0f}: {detector.second_opinion}")
    scores, shown = evidence(test)
    alone = detector.presence[0] * (scores[:, 0] - detector.presence[1])
    both = judge.slope * (scores @ [1, judge.weight] - judge.cut)
    for name, odds in (("The detector alone", alone), ("With the second opinion", both)):
        verdicts = [verdict_of(chance) for chance in expit(odds)]
        print(f"{name}, on {shown.sum()} own and {(~shown).sum()} other test phrases:")
        print(f"AUROC {roc_auc_score(shown, odds):.3f}")
        print(pd.crosstab(shown, verdicts, rownames=["own"], normalize="index").round(3))


def measure_plurals(model: RegionModel, phrases: pd.DataFrame, test: Examples) -> None:
    """Scores the instances of the test phrases that are plural, and have from two to six boxes."""
    detector = owlvit.OwlVit(model.phrases)
    plural = phrases["boxes"].map(len).between(8, 24) & (phrases["text"].map(count_in) != 1)
    phrases, right, total = phrases[plural & phrases["image_id"].isin(test.ids)], 0, 0
    for row in phrases.itertuples():
        boxes, vectors = (test.regions.rows(row.image_id, n)[:-1] for n in ("boxes", "vectors"))
        (query,) = model.queries([one_of(row.text)], vectors.shape[1])
        count, size = count_in(row.text), test.sizes[row.image_id]
        found = boxes[instances.several(boxes, vectors @ query, count, detector, size)]
        hits = iou(found[:, None], row.boxes.reshape(-1, 4)) >= HIT
        right += min(hits.any(axis=0).sum(), hits.any(axis=1).sum())
        total += sum(hits.shape)
    print(f"The instances of {len(phrases)} plural phrases: F1 {2 * right / total:.3f}")


def main(
    annotations: Path,
    images: Path,
    flickr: Path | None = None,
    model: str | None = None,
    mosaic_count: Annotated[int, typer.Option("--mosaics")] = 0,
) -> None:
    keep_freed_memory()
    opened = open_box_model(model, "auto", store_folder())
    for_constants, test = (photos_in(images, annotations, part) for part in (TUNING, TESTED))
    names = sorted(set(boxes_of(for_constants + test)["name"]))
    if isinstance(opened, RegionModel):
        fit_weights(opened, for_constants, names)
    measure_detector(opened, for_constants, names, "Tuning")
    measure_detector(opened, test, names, "Test")
    with TemporaryDirectory() as folder:
        for tiles in (1, 3) if mosaic_count else ():
            large = mosaics(test, mosaic_count, Path(folder))
            measure_detector(opened, large, names, f"Mosaics with --tiles {tiles}", tiles)
    if flickr and isinstance(opened, RegionModel):
        measure_phrases(opened, flickr.resolve())


if __name__ == "__main__":
    typer.run(main)
