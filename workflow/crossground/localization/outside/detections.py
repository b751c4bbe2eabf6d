"""A data set's test pictures, as a task that any detector can answer with COCO results."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from crossground.data import answers as common
from crossground.data.annotations.named_boxes import CORNERS, CROWD, true_boxes
from crossground.data.answers import Judged
from crossground.data.boxes import four_pixels
from crossground.data.decoding import json_files
from crossground.data.decoding.json_files import MALFORMED, identifier, what_is_wrong
from crossground.data.tabular.cells import portable
from crossground.errors import Faults, InputError
from crossground.localization.detection.average_precision import (
    Matches,
    match_boxes,
    mean_precision,
)
from crossground.localization.detection.summary import CHOSEN, RESAMPLES
from crossground.localization.outside.stored import read_predictions
from crossground.runtime.progress import progress
from crossground.store.tables import read_table

FOUND = ["image_id", "name", *CORNERS, "score"]
METRICS = ("ap50", "ap")


class DetectionTask:
    """`files` has the data set's `images` and `phrases`."""

    def __init__(self, dataset: str, files: Mapping[str, Path]) -> None:
        self.dataset, self.images = dataset, read_table(files["images"])
        self.truth = true_boxes(read_table(files["phrases"]))
        self.names = sorted(set(self.truth["name"]))
        copied = self.images.get("copied", False)
        self.images["split"] = self.images["split"].mask(copied & (self.images["split"] != "train"))
        self.tested = self.images["image_id"][self.images["split"] == "test"]
        if not self.truth["image_id"].isin(self.tested).any():
            raise InputError(f"{dataset} has no test picture with a checked box.")

    def judge(self, path: Path, wanted: Sequence[str], coco_ids: Path | None) -> Judged:
        """Returns the boxes found in the test pictures.

        `path` is a COCO results file, a table or a run's folder, and `wanted` names a method in it.
        """
        if path.is_dir():
            if len(wanted) < 2:
                runs = read_table(path / "metrics/detection.parquet").query(
                    "dataset == @self.dataset"
                )
                features = common.one_method(runs, ["features"], wanted, path)["features"].iloc[0]
                wanted = [features, CHOSEN]
            path = path / "predictions/detection.parquet"
        if path.suffix.lower() == ".parquet":
            found = read_predictions(path, self.dataset, FOUND, wanted)[FOUND].dropna()
        else:
            found = self._results(path, coco_ids)
        if not found["image_id"].isin(self.tested).any():
            raise common.nothing_answered(path, found["image_id"], self.tested)
        pictures, names = found["image_id"], found["name"]
        notes = common.unknown_notes(pictures[~pictures.isin(self.images["image_id"])], "picture")
        notes += common.unknown_notes(names[~names.isin(self.names)], "class name")
        notes += common.missing_notes(self.tested[~self.tested.isin(pictures)], "test picture")
        found = found[pictures.isin(self.tested) & names.isin(self.names)]
        if len(again := found["image_id"][found.duplicated()]):
            notes.append(
                f"Boxes are repeated in {common.named(again, 'picture')}, and each counts."
            )
        return Judged(found.reset_index(drop=True), notes)

    def means(self, found: pd.DataFrame) -> pd.DataFrame:
        """Returns AP50 and AP over all classes, where `name` is empty, and for each class."""
        matches = self._matches(found)
        groups = {"": matches} | {name: {name: matched} for name, matched in matches.items()}
        rows = [
            (name, metric, value, sum(matched.counts.sum() for matched in group.values()))
            for name, group in groups.items()
            for metric, value in zip(METRICS, _precisions(group), strict=True)
        ]
        return pd.DataFrame(rows, columns=["name", "metric", "value", "n"])

    def differences(self, found: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
        """Compares over all classes. Whole pictures are resampled."""
        first, second, count = self._matches(found), self._matches(baseline), len(self.tested)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        gains = [
            _precisions(first, draw) - _precisions(second, draw)
            for draw in progress(draws, "Resampling")
        ]
        low, high = np.nanpercentile(gains, [2.5, 97.5], axis=0)
        values, others = _precisions(first), _precisions(second)
        columns = {"value": values, "baseline_value": others, "gain": values - others}
        boxes = sum(matched.counts.sum() for matched in first.values())
        return pd.DataFrame(
            {"name": "", "metric": METRICS, **columns, "low": low, "high": high, "n": boxes}
        )

    def write(self, folder: Path, project: Path) -> None:
        """Writes a COCO file for each split. The test split's has its boxes, for other scorers."""
        numbers = {key: number for number, key in enumerate(self.images["image_id"], 1)}
        classes = {name: number for number, name in enumerate(self.names, 1)}
        for split, pictures in self.images.groupby("split"):
            images = [
                {"id": numbers[row.image_id], "file_name": str(project / row.path)}
                | {"width": row.width, "height": row.height}
                for row in pictures.itertuples()
            ]
            boxes = self.truth[self.truth["image_id"].isin(pictures["image_id"])]
            annotations = [
                {"id": number, "image_id": numbers[box.image_id], "category_id": classes[box.name]}
                | _coco_box(box)
                for number, box in enumerate(boxes.itertuples(), 1)
            ]
            categories = [{"id": number, "name": name} for name, number in classes.items()]
            content = {"images": images, "categories": categories, "annotations": annotations}
            (folder / f"{split}.json").write_text(json.dumps(content), encoding="utf-8")

    def _matches(self, found: pd.DataFrame) -> dict[str, Matches]:
        with np.errstate(invalid="ignore"):  # a found box may have no area
            matches = match_boxes(found, self.truth, list(self.tested))
        return {name: matched for name, matched in matches.items() if matched.counts.sum()}

    def _results(self, path: Path, coco_ids: Path | None) -> pd.DataFrame:
        """Reads a results file, whose numbers mean what the COCO file `coco_ids` says."""
        if coco_ids is None:
            raise InputError(
                f"{path}: COCO results name pictures and classes by number. Give the COCO file "
                "that has those numbers with --coco-ids, such as the test.json of --write-task"
            )
        (pictures, names), faults, rows = self._numbers(coco_ids), Faults(path), []
        for where, entry in json_files.json_rows(path, faults):
            try:
                picture, name = identifier(entry, "image_id"), identifier(entry, "category_id")
                x, y, width, height = four_pixels(entry["bbox"])
                if min(width, height) < 0 or not math.isfinite(score := float(entry["score"])):
                    raise ValueError("its size is negative, or its score is not a number")
                corners = x, y, x + width - 1, y + height - 1  # not rounded, so no overlap changes
                rows.append((picture, names.get(name, f"number {name}"), *corners, score))
            except MALFORMED as error:
                faults.add(where, what_is_wrong(error))
        faults.raise_any()
        found = pd.DataFrame(rows, columns=FOUND)
        # COCO's own scorer breaks a tie of scores by the pictures' numbers.
        found = found.sort_values("image_id", key=lambda ids: ids.str.zfill(20), kind="stable")
        return found.assign(
            image_id=[pictures.get(key, f"number {key}") for key in found["image_id"]]
        )

    def _numbers(self, path: Path) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the pictures and the classes of a COCO file, by their numbers there."""
        content, endings = json_files.read_json(path, None, Faults(path)), self._endings()
        try:
            pictures = {
                identifier(entry, "id"): _picture(portable(entry["file_name"]), endings)
                for entry in content["images"]
            }
            names = {
                identifier(entry, "id"): " ".join(identifier(entry, "name").split())
                for entry in content["categories"]
            }
        except MALFORMED as error:
            raise InputError(
                f"{path}: not a COCO file with images and categories ({what_is_wrong(error)})"
            ) from None
        return pictures, names

    def _endings(self) -> dict[tuple[str, ...], list[str]]:
        """Returns the pictures whose paths have each ending. Test pictures shadow the others."""
        tested, endings = set(self.tested), dict[tuple[str, ...], list[str]]()
        for key, path in zip(self.images["image_id"], self.images["path"], strict=True):
            parts = Path(path).parts
            for start in range(len(parts)):
                endings.setdefault(parts[start:], []).append(key)
        return {
            end: [key for key in keys if key in tested] or keys for end, keys in endings.items()
        }


def _picture(name: str, endings: Mapping[tuple[str, ...], list[str]]) -> str:
    """Returns the id of the one picture whose path ends most like `name`, or else the name."""
    parts = PurePosixPath(name).parts
    fitting = next((endings[parts[n:]] for n in range(len(parts)) if parts[n:] in endings), [])
    return fitting[0] if len(fitting) == 1 else name


def _precisions(matches: dict[str, Matches], weights: np.ndarray | None = None) -> np.ndarray:
    by_overlap = mean_precision(matches, weights)
    return np.array([by_overlap[0], by_overlap.mean()])


def _coco_box(box: Any) -> dict[str, Any]:
    size = int(box.x2 - box.x1 + 1), int(box.y2 - box.y1 + 1)
    marks = {"iscrowd": int(box.ignored == CROWD), "ignore": int(bool(box.ignored))}
    return {"bbox": [int(box.x1), int(box.y1), *size], "area": math.prod(size), **marks}
