"""Generated retrieval data: one main thing a picture, as Wikipedia and PASCAL-50S files."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.io import savemat

from crossground.demo.drawing import COLOURS, GROUNDS, HEIGHT, WIDTH, Canvas, pick

NAMES = {
    "ball": ("ball", "football", "sphere"),
    "car": ("car", "automobile", "vehicle"),
    "dog": ("dog", "puppy", "hound"),
    "house": ("house", "cottage", "building"),
    "kite": ("kite", "glider", "flyer"),
    "tree": ("tree", "pine", "conifer"),
}
CAPTIONS = 12


class Picture(NamedTuple):
    label: str
    image: Image.Image
    captions: list[str]


def draw_pictures(rng: np.random.Generator, per_class: int) -> list[Picture]:
    return [_picture(rng, label) for _ in range(per_class) for label in NAMES]


def _picture(rng: np.random.Generator, label: str) -> Picture:
    ground, colour, extra = pick(rng, GROUNDS), pick(rng, COLOURS), pick(rng, NAMES)
    canvas = Canvas(ground, int(rng.integers(50, 70)))
    for thing, side in ((extra, int(rng.integers(15, 35))), (label, int(rng.integers(55, 95)))):
        x, y = int(rng.integers(WIDTH - side)), int(rng.integers(HEIGHT - side))
        canvas.draw(thing, (x, y, x + side, y + side), colour)
    adjective = {"dog": "brown", "tree": "green"}.get(label, colour)
    captions = []
    for _ in range(CAPTIONS):
        name = pick(rng, NAMES[label])
        endings = ["", f" on the {ground}", f" near a small {extra}", f", a big {label}"]
        captions.append(f"The {adjective} {name}{pick(rng, endings)}.")
    return Picture(label, canvas.image, captions)


def write_pascal(folder: Path, pictures: list[Picture]) -> None:
    (folder / "images").mkdir(parents=True)
    page = ["<html><body>Generated data.<table>"]
    references = np.empty((1, len(pictures)), [("image", object), ("sent", object)])
    for number, (label, image, captions) in enumerate(pictures):
        name = f"2008_{number:06}.jpg"
        image.save(folder / "images" / name, quality=92)
        page.append(f'<tr><td><img src="{label}/{name}"></td>\n<td><table>')
        page += [f"<tr><td> {caption}</td></tr>" for caption in captions[:5]]
        page.append("</table></td></tr>")
        references[0, number] = name, np.array(captions, object)
    (folder / "index.html").write_text("\n".join([*page, "</table></body></html>"]), "utf-8")
    savemat(folder / "pascal50S.mat", {"refs": references})


def write_wikipedia(folder: Path, pictures: list[Picture]) -> None:
    raw, labels = folder / "wikipedia_dataset", list(NAMES)
    (raw / "texts").mkdir(parents=True)
    (folder / "categories.list").write_text("\n".join(labels) + "\n", "utf-8")
    cut, features = len(pictures) * 3 // 4, {}
    for split, numbers in (("train", range(cut)), ("test", range(cut, len(pictures)))):
        lines = []
        for number in numbers:
            label, image, captions = pictures[number]
            text_id, image_id = f"article{number}-2.{number % 9}", f"photo{number}"
            (raw / "images" / label).mkdir(parents=True, exist_ok=True)
            image.save(raw / "images" / label / f"{image_id}.jpg", quality=92)
            # Like the real files, these have a bare ampersand.
            body = (
                f'<document id="{text_id}">\n<text>\n{" & ".join(captions[:3])}\n</text></document>'
            )
            (raw / "texts" / f"{text_id}.xml").write_text(body, "utf-8")
            lines.append(f"{text_id}\t{image_id}\t{labels.index(label) + 1}\n")
        for place in (folder, raw):
            (place / f"{split}set_txt_img_cat.list").write_text("".join(lines), "utf-8")
        features[f"I_{split[:2]}"] = [_colour_histogram(pictures[n].image) for n in numbers]
        features[f"T_{split[:2]}"] = [_name_shares(pictures[n].captions[:3]) for n in numbers]
    savemat(folder / "raw_features.mat", features)
    shutil.make_archive(str(folder / "wiki_top10cats"), "gztar", folder, raw.name)
    shutil.rmtree(raw)


def _colour_histogram(image: Image.Image) -> np.ndarray:
    bins = np.asarray(image).reshape(-1, 3) // 64 @ [16, 4, 1]
    return np.sqrt(np.bincount(bins, minlength=64) / len(bins))


def _name_shares(captions: list[str]) -> np.ndarray:
    text = " ".join(captions)
    counts = np.array([sum(map(text.count, names)) for names in NAMES.values()]) + 0.5
    return counts / counts.sum()


def write_wordnet(folder: Path) -> None:
    """Writes a WordNet database in which each class's names are synonyms, all kinds of "object"."""
    files = folder / "wordnet"
    files.mkdir(parents=True)
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"data.{part}", f"index.{part}", f"{part}.exc"):
            (files / name).touch()
    data, index = "00000000 03 n 01 object 0 000 | generated\n", ["object n 1 0 1 0 00000000\n"]
    for names in NAMES.values():
        index += [f"{name} n 1 1 @ 1 0 {len(data):08}\n" for name in names]
        lemmas = " ".join(f"{name} 0" for name in names)
        data += f"{len(data):08} 03 n {len(names):02x} {lemmas} 001 @ 00000000 n 0000 | generated\n"
    (files / "data.noun").write_bytes(data.encode())
    (files / "index.noun").write_bytes("".join(sorted(index)).encode())
    shutil.make_archive(str(files), "zip", folder, files.name)
    shutil.rmtree(files)
