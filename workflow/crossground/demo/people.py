"""Generated localization data: people and their things, as Flickr30K Entities files."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from crossground.demo.drawing import COLOURS, GROUNDS, HEIGHT, WIDTH, Box, Canvas, pick

TYPES = {
    **dict.fromkeys(("man", "woman"), "people"),
    **dict.fromkeys(("hat", "shirt"), "clothing"),
    **dict.fromkeys(GROUNDS, "scene"),
    **{"dog": "animals", "car": "vehicles", "ball": "other", "kite": "other"},
}
SENTENCES = 5


class Entity(NamedTuple):
    chain: int
    thing: str
    colour: str
    box: Box

    def phrase(self, determiner: str, coloured: bool = False) -> str:
        words = [determiner, self.thing]
        if coloured and self.thing != "dog":
            words.insert(1, self.colour)
        return f"[/EN#{self.chain}/{TYPES[self.thing]} {' '.join(words)}]"


def draw_scene(rng: np.random.Generator) -> tuple[Image.Image, list[Entity], list[str]]:
    """Draws a scene, and returns it with its entities and captions.

    A man and a woman both wear a hat, so "his hat" is found only through its owner.
    """
    horizon, entities = int(rng.integers(55, 75)), list[Entity]()
    canvas = Canvas(ground := pick(rng, GROUNDS), horizon)

    def add(thing: str, box: Box) -> Entity:
        entities.append(Entity(len(entities) + 1, thing, pick(rng, COLOURS), box))
        if thing not in GROUNDS:
            canvas.draw(thing, box, entities[-1].colour)
        return entities[-1]

    floor, people = add(ground, (0, horizon, WIDTH - 1, HEIGHT - 1)), []
    lefts = [int(53 * slot + rng.integers(3, 12)) for slot in rng.permutation(3)]
    for who, x in zip(("man", "woman"), lefts, strict=False):
        y, height = int(rng.integers(5, 25)), int(rng.integers(80, 94))
        person = add(who, (x, y, x + 38, y + height))
        shirt = add("shirt", (x, y + height * 4 // 10, x + 38, y + height * 7 // 10))
        people.append((person, shirt, add("hat", (x + 2, y, x + 36, y + height // 5))))
    y = int(rng.integers(45, 80))
    other = add(pick(rng, ("dog", "car", "ball", "kite")), (lefts[2], y, lefts[2] + 40, y + 34))
    captions = []
    for _ in range(SENTENCES):
        person, shirt, hat = people[rng.integers(2)]
        possessive, subject = "his" if person.thing == "man" else "her", person.phrase("A")
        options = [
            f"{subject} in {shirt.phrase('a', True)} stands near {other.phrase('a', True)} .",
            f"{subject} shows {hat.phrase(possessive)} on [/EN#0/notvisual a sunny day] .",
            f"{subject} wearing {hat.phrase('a', True)} walks on {floor.phrase('the')} .",
            f"{subject} points at {shirt.phrase(possessive)} beside {other.phrase('a')} .",
        ]
        captions.append(pick(rng, options))
    return canvas.image, entities, captions


def write_flickr30k(folder: Path, rng: np.random.Generator, scenes: int) -> None:
    folder.mkdir(parents=True)
    ids = [str(1000 + number) for number in range(scenes)]
    with (
        zipfile.ZipFile(folder / "annotations.zip", "w") as annotations,
        zipfile.ZipFile(folder / "flickr30k-images.zip", "w") as images,
    ):
        for key in ids:
            image, entities, captions = draw_scene(rng)
            image.save(encoded := io.BytesIO(), "JPEG", quality=92)
            images.writestr(f"flickr30k-images/{key}.jpg", encoded.getvalue())
            annotations.writestr(f"Sentences/{key}.txt", "\n".join(captions))
            annotations.writestr(f"Annotations/{key}.xml", _annotation(entities))
    val, test = scenes * 6 // 10, scenes * 8 // 10
    for split, split_ids in (("train", ids[:val]), ("val", ids[val:test]), ("test", ids[test:])):
        (folder / f"{split}.txt").write_text("\n".join(split_ids) + "\n", "utf-8")


def _annotation(entities: list[Entity]) -> str:
    parts = [f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
    for entity in entities:
        corners = zip(("xmin", "ymin", "xmax", "ymax"), entity.box, strict=True)
        box = "".join(f"<{name}>{edge + 1}</{name}>" for name, edge in corners)
        parts.append(f"<object><name>{entity.chain}</name><bndbox>{box}</bndbox></object>")
    return f"<annotation>{''.join(parts)}</annotation>"
