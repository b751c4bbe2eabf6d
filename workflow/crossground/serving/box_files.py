"""Writes found boxes as labelling tools import them. Each writer takes one photo at a time."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import yaml

from crossground.data.boxes import to_unit
from crossground.errors import printable
from crossground.serving.labeller import Labelled


def write_coco(path: Path, photos: Iterable[Labelled], names: Sequence[str], model: str) -> None:
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(names, 1)]
    head = {
        "info": {"description": f"Model-labelled by {model}"},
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
            }
            out.write("," * (number > 1) + f"\n{json.dumps(image)}")
            for category, instances in enumerate(photo.instances, 1):
                for (x1, y1, x2, y2), score in instances:
                    box, own_id = [x1, y1, x2 - x1 + 1, y2 - y1 + 1], next(ids)
                    row = {"id": own_id, "image_id": number, "category_id": category, "bbox": box}
                    row |= {"area": box[2] * box[3], "iscrowd": 0, "segmentation": []}
                    later.write(
                        "," * (own_id > 1) + "\n" + json.dumps(row | {"score": round(score, 5)})
                    )
        out.write('\n], "annotations": [')
        later.seek(0)
        shutil.copyfileobj(later, out)
        out.write("\n]}\n")


def write_yolo(folder: Path, photos: Iterable[Labelled], names: Sequence[str], model: str) -> None:
    folder.mkdir()
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in names), "utf-8")
    described = {"nc": len(names), "names": list(names)}
    (folder / "data.yaml").write_text(yaml.safe_dump(described, allow_unicode=True), "utf-8")
    for photo in photos:
        lines = []
        for number, instances in enumerate(photo.instances):
            for own in instances:
                low, high = to_unit(np.array(own.box), *photo.size).reshape(2, 2)
                lines.append(
                    " ".join([str(number), *(f"{v:.6f}" for v in (*(low + high) / 2, *high - low))])
                )
        _place(folder / "labels", photo, ".txt").write_text("".join(f"{own}\n" for own in lines))


def write_voc(folder: Path, photos: Iterable[Labelled], names: Sequence[str], model: str) -> None:
    for photo in photos:
        root = Element("annotation")
        _fill(root, folder=printable(photo.path.parent.name), filename=printable(photo.path.name))
        _fill(SubElement(root, "source"), annotation=f"Model-labelled by {printable(model)}")
        _fill(SubElement(root, "size"), width=photo.size[0], height=photo.size[1], depth=3)
        _fill(root, segmented=0)
        for name, instances in zip(names, photo.instances, strict=True):
            for box, _ in instances:
                _fill(
                    own := SubElement(root, "object"),
                    name=name,
                    pose="Unspecified",
                    truncated=0,
                    difficult=0,
                )
                corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
                _fill(SubElement(own, "bndbox"), **{key: edge + 1 for key, edge in corners})
        indent(root)
        ElementTree(root).write(_place(folder / "Annotations", photo, ".xml"), "utf-8")


def _fill(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


def _place(folder: Path, photo: Labelled, suffix: str) -> Path:
    (path := (folder / photo.name).with_suffix(suffix)).parent.mkdir(parents=True, exist_ok=True)
    return path


WRITERS: dict[str, Callable[[Path, Iterable[Labelled], Sequence[str], str], None]] = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
}
