"""Writes found boxes as labelling tools import them."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import yaml

from crossground.data.annotations.label_marks import MARK, MODEL_LABELLED, YOLO_MARKS, fingerprint
from crossground.data.boxes import to_unit
from crossground.data.pictures.images import load_image
from crossground.data.pictures.picture_files import picture_bytes
from crossground.data.splitting.copies import picture_copies
from crossground.data.splitting.scene_splits import HELD_OUT
from crossground.data.splitting.splitter import draw_split
from crossground.data.splitting.stated_splits import NO_SUBSET, folder_subsets
from crossground.data.tables import SPLITS
from crossground.runtime.progress import progress
from crossground.serving.boxes.found import Labelled
from crossground.serving.boxes.label_names import class_name, without_images_folders

# Ultralytics and CVAT both read these. Any other picture is saved as a PNG.
COMMON_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


def write_coco(path: Path, photos: Sequence[Labelled], names: Sequence[str], model: str) -> None:
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(names, 1)]
    is_finished = all(photo.done for photo in photos)
    origin = "A person has finished every photo" if is_finished else MODEL_LABELLED + model
    head = {
        "info": {"description": origin},
        "licenses": [],
        "categories": categories,
    }
    with path.open("w", encoding="utf-8") as out, TemporaryFile("w+", encoding="utf-8") as later:
        out.write(json.dumps(head)[:-1] + ', "images": [')
        ids = count(1)
        for number, photo in enumerate(photos, 1):
            image = {
                "id": number,
                "file_name": photo.name,
                "width": photo.size[0],
                "height": photo.size[1],
                MARK: not photo.done
                and fingerprint(box for found in photo.instances for box, _ in found),
            }
            out.write(_array_item(image, number))
            for category, instances in enumerate(photo.instances, 1):
                for (x1, y1, x2, y2), score in instances:
                    box, box_id = [x1, y1, x2 - x1 + 1, y2 - y1 + 1], next(ids)
                    row = {"id": box_id, "image_id": number, "category_id": category, "bbox": box}
                    row |= {"area": box[2] * box[3], "iscrowd": 0, "segmentation": []}
                    if not photo.done:
                        row["score"] = round(score, 5)
                    later.write(_array_item(row, box_id))
        out.write('\n], "annotations": [')
        later.seek(0)
        shutil.copyfileobj(later, out)
        out.write("\n]}\n")


def _array_item(entry: object, number: int) -> str:
    return ("\n" if number == 1 else ",\n") + json.dumps(entry)


def write_yolo(folder: Path, photos: Sequence[Labelled], names: Sequence[str], model: str) -> None:
    """Writes a whole data set, since Ultralytics finds a picture's boxes by the picture's path.

    The photos are copied and not linked, so that the folder can be moved, and so that no trainer
    that mends a JPEG writes to the user's file.
    """
    lists: dict[str, list[str]] = {split: [] for split in SPLITS}
    marks = []
    for photo, split in progress(
        zip(photos, _splits(photos), strict=True), "Copying photos", len(photos)
    ):
        name = PurePath(split, without_images_folders(photo.name))
        image = _copy_photo(photo.path, _place(folder / "images" / name))
        lists[split].append(f"./{image.relative_to(folder).as_posix()}")
        lines, text = _yolo_lines(photo), name.with_suffix(".txt")
        _write_lines(folder / "labels" / text, lines)
        if not photo.done:
            mark = fingerprint(map(float, line.split()[1:]) for line in lines)
            marks.append(f"{mark}\t{text.as_posix()}")
    _write_lines(folder / "labels" / YOLO_MARKS, marks)
    _write_lines(folder / "classes.txt", names)
    described: dict[str, object] = {}
    for split in filter(lists.get, SPLITS):
        _write_lines(folder / f"{split}.txt", lists[split])
        described[split] = f"{split}.txt"
    described.setdefault("val", "train.txt")  # Ultralytics needs one, even for a single photo
    # CVAT takes any key that it does not know for a subset, so there are no others.
    described["names"] = list(names)
    content = yaml.safe_dump(described, allow_unicode=True, sort_keys=False)
    origin = f"# {MODEL_LABELLED}{class_name(model)}\n" if marks else ""
    origin += f"# A person has finished the photos that labels/{YOLO_MARKS} does not list.\n"
    (folder / "data.yaml").write_text(origin + content, "utf-8")


def _splits(photos: Sequence[Labelled]) -> list[str]:
    """Returns the splits that the photos' folders state.

    A missing `val` is drawn, with copies on one side. It is drawn from the finished photos if they
    are several, since only their boxes are a truth.
    """
    splits = np.full(len(photos), "train", object)
    for subset in folder_subsets([[Path(photo.name)] for photo in photos]):
        splits[list(subset.rows)] = subset.split
    if "train" not in splits:
        splits[:] = "train"
    if "val" not in splits:
        rows = np.flatnonzero(splits == "train")
        groups = picture_copies([photos[row].path for row in rows.tolist()])
        finished = np.unique(groups[[photos[row].done for row in rows.tolist()]])
        drawn_from = finished if len(finished) > 1 else np.unique(groups)
        order = np.random.default_rng(0).permutation(drawn_from).tolist()
        splits[rows] = draw_split(
            groups, [""] * len(rows), order, {"val": HELD_OUT}, least_trained=1
        )
    return list(splits)


def _copy_photo(source: Path, target: Path) -> Path:
    if target.suffix.lower() in COMMON_SUFFIXES:
        target.write_bytes(picture_bytes(source))
        return target
    load_image(source).save(target.with_suffix(".png"))
    return target.with_suffix(".png")


def _yolo_lines(photo: Labelled) -> list[str]:
    lines = []
    for number, instances in enumerate(photo.instances):
        for box, _ in instances:
            low, high = to_unit(np.array(box), *photo.size).reshape(2, 2)
            fractions = (f"{value:.6f}" for value in (*(low + high) / 2, *high - low))
            lines.append(" ".join([str(number), *fractions]))
    return lines


def write_voc(folder: Path, photos: Sequence[Labelled], names: Sequence[str], model: str) -> None:
    listed = []
    for photo in photos:
        boxes = [
            (name, [edge + 1 for edge in box])
            for name, instances in zip(names, photo.instances, strict=True)
            for box, _ in instances
        ]
        root = Element("annotation")
        _fill(root, folder=class_name(photo.path.parent.name), filename=photo.path.name)
        if not photo.done:
            source = {
                "annotation": MODEL_LABELLED + class_name(model),
                MARK: fingerprint(corners for _, corners in boxes),
            }
            _fill(SubElement(root, "source"), **source)
        _fill(SubElement(root, "size"), width=photo.size[0], height=photo.size[1], depth=3)
        _fill(root, segmented=0)
        for name, (left, top, right, bottom) in boxes:
            entry = SubElement(root, "object")
            _fill(entry, name=name, pose="Unspecified", truncated=0, difficult=0)
            _fill(SubElement(entry, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
        indent(root)
        listed.append(PurePath(photo.name).with_suffix("").as_posix())
        ElementTree(root).write(_place(folder / "Annotations" / f"{listed[-1]}.xml"), "utf-8")
    _write_lines(folder / "ImageSets" / "Main" / f"{NO_SUBSET}.txt", listed)
    _write_lines(folder / "labelmap.txt", [f"{name}:::" for name in names])
    # CVAT prefers this to the label map, in which a name cannot hold a colon.
    _write_lines(folder / "dataset_meta.json", [json.dumps({"labels": list(names)})])


def _fill(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    _place(path).write_text("".join(f"{line}\n" for line in lines), "utf-8")


WRITERS: dict[str, Callable[[Path, Sequence[Labelled], Sequence[str], str], None]] = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
}
